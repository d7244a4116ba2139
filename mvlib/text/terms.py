"""Pages as counts of terms: stems of their words, without stop words, each in its language."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.settings.text import TermSettings
from mvlib.text.language import ENGLISH, LANGUAGE, by_frequency, count_languages, stems_of
from mvlib.text.lexicon import ABSENT, Lexicon, Spans
from mvlib.text.scanner import Tokens, scan
from mvlib.text.unicode import FOREIGN_DIGIT
from mvlib.text.vocabulary import count_words, most_frequent
from mvlib.utils.matrices import stack
from mvlib.utils.packing import stored

# Tokens such as mp3 and x11 say what a page is about; numbers and lone ASCII letters rarely do.
_LETTER, _ANY = f"[^0-9{FOREIGN_DIGIT}]", f"[^{FOREIGN_DIGIT}]"
TERM_WORDS = f"^({_LETTER}{_ANY}+|[0-9]+{_LETTER}{_ANY}*|[^\\x00-\\x7f{FOREIGN_DIGIT}])$"
SPELLINGS_PER_TERM = 4
# A term that occurs once cannot relate two pages.
MIN_OCCURRENCES = 2

# A language has words of its own in the vocabulary from this many pages, or this share of fewer.
MIN_PAGES, MIN_SHARE = 10, 0.05
# Stands for the main language, whose words also serve for those that have none.
DEFAULT = ""

_TEXT_COLUMN = itemgetter("text")


@stored
class Terms:
    """A mapping from each language's words to terms, the columns of a matrix of counts."""

    vocabulary: pa.Table  # (word, term, language), most frequent word first

    @classmethod
    def of_columns(cls, words: Sequence[str]) -> "Terms":
        """Make each word a term of its own, for a matrix of counts with these columns."""
        return cls.of_words(pa.array(words, pa.string()), np.arange(len(words)))

    @classmethod
    def of_words(cls, words: pa.Array | pa.ChunkedArray, terms: Any) -> "Terms":
        """Give each word its term in every language."""
        languages = pa.repeat(DEFAULT, len(words))
        return cls(pa.table({"word": words, "term": terms, "language": languages}))

    def __len__(self) -> int:
        return len(self._commonest)

    @property
    def names(self) -> list[str]:
        """Each term's commonest spelling."""
        return self.vocabulary["word"].take(self._commonest).to_pylist()

    @property
    def languages(self) -> np.ndarray:
        """The language of each term's commonest spelling."""
        return self.vocabulary["language"].take(self._commonest).to_numpy()

    def count(self, texts: Any, languages: Any = None) -> sparse.csr_array:
        """Count the terms of each text, as float32 (n_texts, n_terms)."""
        chunks = [
            count_matrix(terms, tokens.text_starts, len(self))
            for tokens, terms in self.scan(texts, languages)
        ]
        return stack(chunks or [sparse.csr_array((0, len(self)), dtype=np.float32)])

    def scan(self, texts: Any, languages: Any = None) -> Iterator[tuple[Tokens, np.ndarray]]:
        """Yield the tokens of a few texts at a time, with each one's term or ABSENT."""
        lexicon, codes, terms = self._lookup
        rows, done = _index_among(codes, languages, len(texts)), 0
        for tokens in scan(texts):
            words, lengths = lexicon.find(tokens.spans), np.diff(tokens.text_starts)
            own, done = rows[done : done + len(lengths)], done + len(lengths)
            yield tokens, terms[np.repeat(own, lengths), words] if own.any() else terms[0][words]

    def numbers_of(self, words: list[str] | pa.Array) -> np.ndarray:
        """Return each word's term, or ABSENT."""
        known = pc.index_in(pa.array(words, pa.string()), self.vocabulary["word"].cast(pa.string()))
        return self.vocabulary["term"].take(known).fill_null(ABSENT).to_numpy()

    @cached_property
    def _commonest(self) -> np.ndarray:
        return np.unique(self.vocabulary["term"].to_numpy(), return_index=True)[1]

    @cached_property
    def _lookup(self) -> tuple[Lexicon, list[str], np.ndarray]:
        """The distinct words, the languages, and the terms by (language, word).

        A last column of ABSENT makes ABSENT map to itself.
        """
        words, terms, languages = self.vocabulary.select(["word", "term", "language"]).columns
        lexicon, codes = Lexicon(), sorted({DEFAULT, *languages.unique().to_pylist()})
        cells = _index_among(codes, languages, len(words)), lexicon.add(Spans.of(words))
        table = np.full((len(codes), len(lexicon) + 1), ABSENT, np.int32)
        table[cells] = terms
        return lexicon, codes, table


def fit_terms(
    pages: Shards[pa.Table],
    settings: TermSettings,
    texts_of: Callable[[pa.Table], pa.ChunkedArray] = _TEXT_COLUMN,
) -> Terms:
    """Find the most frequent terms of the pages; there may be none. Each word is stemmed once.

    Terms that are spelt alike in several languages, such as names, are one.
    """
    is_auto = settings.language == "auto"
    weights = _language_weights(pages.sum(count_languages)) if is_auto else {settings.language: 1}
    count = partial(_count_by_language, texts_of, weights)
    found = most_frequent(pages, count, SPELLINGS_PER_TERM * settings.max_terms).table
    numbers, words = pc.extract_regex(found["word"], r"(?P<language>\d+) (?P<word>.*)").flatten()
    numbers, counts = numbers.cast(pa.int32()).to_numpy(), found["count"].to_numpy()

    names = np.full(len(words), None)
    for number, (language, weight) in enumerate(weights.items()):
        rows = np.flatnonzero(numbers == number)
        own = words.take(rows).to_pylist()
        stems = stems_of(own, language, settings.stop_words)
        names[rows] = _name_stems(own, stems, (counts[rows] // weight).tolist())
    terms = _number_names(names.tolist(), counts.tolist(), settings.max_terms)
    languages = pa.array([DEFAULT, *list(weights)[1:]]).take(numbers)
    table = pa.table({"word": words, "term": terms, "language": languages})
    return Terms(table.filter(terms != ABSENT))


def count_matrix(columns: np.ndarray, row_starts: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Count how often each row's run of `columns` names each column, leaving out ABSENT."""
    counts = occurrence_matrix(columns, row_starts, n_columns)
    counts.sum_duplicates()
    return counts


def occurrence_matrix(
    columns: np.ndarray, row_starts: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """Return the `count_matrix` with an unsorted entry of 1 for each use, which is quicker."""
    present = columns != ABSENT
    row_starts = np.append(0, np.cumsum(present))[row_starts].astype(np.int32)
    ones = np.ones(row_starts[-1], np.float32)
    return sparse.csr_array((ones, columns[present], row_starts), (len(row_starts) - 1, n_columns))


def _language_weights(n_pages: Counter[str]) -> dict[str, int]:
    """Weigh the counts of each language with words of its own, the main one first.

    By Zipf's law, a language's share of the vocabulary then follows the root of its pages.
    """
    least, most = min(MIN_PAGES, MIN_SHARE * n_pages.total()), max(n_pages.values(), default=0)
    weights = {
        code: round(16 * (most / n) ** 0.5)
        for code, n in by_frequency(n_pages).items()
        if n >= min(least, most)
    }
    return weights or {ENGLISH: 1}


def _count_by_language(
    texts_of: Callable[[pa.Table], Any], weights: dict[str, int], pages: pa.Table
) -> Iterator[pa.Table]:
    """Yield weighted counts of strings such as "2 haus": a language's number, and a word."""
    texts, numbers = texts_of(pages), _index_among(list(weights), pages[LANGUAGE], len(pages))
    for number, weight in enumerate(weights.values()):
        own = texts if (is_own := numbers == number).all() else texts.filter(is_own)
        for table in count_words([own], TERM_WORDS):
            words = pc.binary_replace_slice(table["word"], 0, 0, f"{number} ")
            yield pa.table({"word": words, "count": pc.multiply(table["count"], weight)})


def _index_among(codes: list[str], languages: Any, n_rows: int) -> np.ndarray:
    """Return the place of each row's language among `codes`, or 0 if it is not there."""
    if languages is None or len(codes) == 1:
        return np.zeros(n_rows, np.int32)
    return pc.index_in(languages, pa.array(codes)).fill_null(0).to_numpy()


def _name_stems(words: list[str], stems: list[str | None], counts: list[int]) -> list[str | None]:
    """Replace each stem by its first spelling, or by None if it is too rare."""
    totals = _totals(stems, counts)
    first = dict(zip(stems[::-1], words[::-1], strict=True))
    return [first[stem] if totals[stem] >= MIN_OCCURRENCES else None for stem in stems]


def _number_names(names: list[str | None], counts: list[int], limit: int) -> np.ndarray:
    frequent = _totals(names, counts).most_common(limit)
    numbers = {name: number for number, (name, _) in enumerate(frequent)}
    return np.array([numbers.get(name, ABSENT) for name in names], np.int32)


def _totals(keys: list[str | None], counts: list[int]) -> Counter[str | None]:
    totals: Counter[str | None] = Counter()
    for key, count in zip(keys, counts, strict=True):
        totals[key] += count
    del totals[None]
    return totals
