"""Pages as counts of terms: stems of the corpus's words, without its stop words."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.settings.text import TermSettings
from mvlib.text.language import stems_of
from mvlib.text.lexicon import ABSENT, Lexicon
from mvlib.text.scanner import scan
from mvlib.text.unicode import FOREIGN_DIGIT
from mvlib.text.vocabulary import count_vocabulary
from mvlib.utils.matrices import stack
from mvlib.utils.packing import stored

# Tokens such as mp3 and x11 say what a page is about; numbers and lone ASCII letters rarely do.
_LETTER, _ANY = f"[^0-9{FOREIGN_DIGIT}]", f"[^{FOREIGN_DIGIT}]"
TERM_WORDS = f"^({_LETTER}{_ANY}+|[0-9]+{_LETTER}{_ANY}*|[^\\x00-\\x7f{FOREIGN_DIGIT}])$"
SPELLINGS_PER_TERM = 4
# A term that occurs once cannot relate two pages.
MIN_OCCURRENCES = 2

_TEXT_COLUMN = itemgetter("text")


@stored
class Terms:
    """A mapping from words to terms, which are the columns of a matrix of counts."""

    vocabulary: pa.Table  # (word, term), most frequent word first

    @classmethod
    def of_columns(cls, words: Sequence[str]) -> "Terms":
        """Make each word a term of its own, for a matrix of counts with these columns."""
        return cls(pa.table({"word": pa.array(words, pa.string()), "term": np.arange(len(words))}))

    def __len__(self) -> int:
        return len(self._commonest)

    @property
    def names(self) -> list[str]:
        """Each term's commonest spelling."""
        return self.vocabulary["word"].take(self._commonest).to_pylist()

    def count(self, texts: pa.Array | pa.ChunkedArray) -> sparse.csr_array:
        """Count the terms of each text, as float32 (n_texts, n_terms)."""
        lexicon, numbers = self._lookup
        chunks = [
            count_matrix(numbers[lexicon.find(tokens.spans)], tokens.text_starts, len(self))
            for tokens in scan(texts)
        ]
        return stack(chunks or [sparse.csr_array((0, len(self)), dtype=np.float32)])

    def numbers_of(self, words: list[str] | pa.Array) -> np.ndarray:
        """Return each word's term, or ABSENT."""
        known = pc.index_in(pa.array(words, pa.string()), self.vocabulary["word"].cast(pa.string()))
        return self.vocabulary["term"].take(known).fill_null(ABSENT).to_numpy()

    @cached_property
    def _commonest(self) -> np.ndarray:
        return np.unique(self.vocabulary["term"].to_numpy(), return_index=True)[1]

    @cached_property
    def _lookup(self) -> tuple[Lexicon, np.ndarray]:
        """The distinct words and their terms. A final ABSENT makes ABSENT map to itself."""
        lexicon = Lexicon(self.vocabulary["word"])
        return lexicon, np.append(self.numbers_of(lexicon.strings()), ABSENT).astype(np.int32)


def fit_terms(
    pages: Shards[pa.Table],
    settings: TermSettings,
    texts_of: Callable[[pa.Table], pa.ChunkedArray] = _TEXT_COLUMN,
) -> Terms:
    """Find the most frequent terms of the pages; there may be none. Each word is stemmed once."""
    size = SPELLINGS_PER_TERM * settings.max_terms
    vocabulary = count_vocabulary(pages, lambda block: [texts_of(block)], size, TERM_WORDS).table
    counts = vocabulary["count"].to_pylist()
    stems = stems_of(vocabulary["word"].to_pylist(), counts, settings)
    numbers = _number_stems(stems, counts, settings.max_terms)
    kept = np.flatnonzero(numbers != ABSENT)
    return Terms(pa.table({"word": vocabulary["word"].take(kept), "term": numbers[kept]}))


def count_matrix(columns: np.ndarray, row_starts: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Count how often each row's run of `columns` names each column, leaving out ABSENT."""
    present = columns != ABSENT
    row_starts = np.append(0, np.cumsum(present))[row_starts].astype(np.int32)
    ones = np.ones(row_starts[-1], np.float32)
    shape = len(row_starts) - 1, n_columns
    counts = sparse.csr_array((ones, columns[present], row_starts), shape=shape)
    counts.sum_duplicates()
    return counts


def _number_stems(stems: Sequence[str | None], counts: Sequence[int], limit: int) -> np.ndarray:
    totals: Counter[str | None] = Counter()
    for stem, count in zip(stems, counts, strict=True):
        totals[stem] += count
    del totals[None]
    frequent = (stem for stem, total in totals.most_common(limit) if total >= MIN_OCCURRENCES)
    numbers = {stem: number for number, stem in enumerate(frequent)}
    return np.array([numbers.get(stem, ABSENT) for stem in stems], np.int32)
