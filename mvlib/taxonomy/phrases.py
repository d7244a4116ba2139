"""Strong bigrams of terms, such as "mail client", which say more in a name than either word."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.text.bigrams import Bigrams, bigrams_of
from mvlib.text.language import LANGUAGE
from mvlib.text.lexicon import ABSENT
from mvlib.text.segmentation import as_written
from mvlib.text.terms import Terms, count_matrix
from mvlib.utils.ranking import TopK

MAX_BIGRAMS = 100_000
MIN_OCCURRENCES = 3
# How many times more often than by chance the two terms must follow each other.
MIN_LIFT = 5


@dataclass(frozen=True)
class Phrases:
    """A vocabulary of pairs of terms, in which "board game" and "board games" are one phrase."""

    terms: Terms
    codes: np.ndarray  # first term << 32 | second term, sorted
    names: list[str]  # each one's commonest spelling

    @classmethod
    def fit(cls, pages: Shards[pa.Table], terms: Terms) -> "Phrases":
        words = terms.vocabulary["word"].unique()
        term_of = terms.numbers_of(words)
        counted = bigrams_of(pages, lambda block: [block["text"]], words)
        frequent, as_first, as_second = counted.sum(_summarise, term_of)
        bigrams = Bigrams(frequent.rows["id"].to_numpy(), frequent.rows["score"].to_numpy())
        first, second = (term_of[ranks].astype(np.int64) for ranks in bigrams.ranks())
        codes, commonest, phrase_of = np.unique(first << 32 | second, True, True)
        counts = np.bincount(phrase_of, bigrams.counts)
        first, second = first[commonest], second[commonest]
        by_chance = as_first[first] * as_second[second] / max(as_first.sum(), 1)
        strong = (counts >= np.maximum(MIN_LIFT * by_chance, MIN_OCCURRENCES)) & (first != second)
        spelled = bigrams.take(commonest[strong]).table(words.cast(pa.string()))
        names = pc.binary_join_element_wise(spelled["first"], spelled["second"], " ")
        return cls(terms, codes[strong], list(map(as_written, names.to_pylist())))

    @property
    def first_terms(self) -> np.ndarray:
        return self.codes >> 32

    def terms_of(self, phrase: int) -> tuple[int, int]:
        return divmod(int(self.codes[phrase]), 2**32)

    def count(self, pages: pa.Table) -> sparse.csr_array:
        """Count each phrase in each page, (n_pages, n_phrases)."""
        known = np.append(self.codes, np.iinfo(np.int64).max)  # so that every search ends on one
        chunks = [sparse.csr_array((0, len(self.codes)), dtype=np.float32)]
        for tokens, terms in self.terms.scan(pages["text"], pages[LANGUAGE]):
            codes = np.roll(terms, 1).astype(np.int64) << 32 | terms  # negative if either is absent
            pairs = np.flatnonzero(tokens.joined & (codes >= 0))
            places = np.searchsorted(known, codes[pairs])
            phrases = np.where(known[places] == codes[pairs], places, ABSENT)
            starts = np.searchsorted(pairs, tokens.text_starts)
            chunks.append(count_matrix(phrases, starts, len(self.codes)))
        return sparse.vstack(chunks, format="csr")


def _summarise(bigrams: Bigrams, term_of: np.ndarray) -> tuple[TopK, np.ndarray, np.ndarray]:
    """Return the most frequent bigrams, and how many bigrams each term starts and ends."""
    n_terms = term_of.max(initial=0) + 1
    as_first, as_second = (
        np.bincount(term_of[ranks], bigrams.counts, n_terms) for ranks in bigrams.ranks()
    )
    codes, counts = bigrams.take(np.flatnonzero(bigrams.counts > 1))
    rows = pa.table({"group": np.zeros(len(codes), np.int8), "score": counts, "id": codes})
    return TopK(rows, MAX_BIGRAMS), as_first, as_second
