"""Exact counts of the most frequent words of a corpus."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_strings
from mvlib.text.lexicon import Lexicon, Spans, with_room
from mvlib.text.scanner import Tokens, scan
from mvlib.text.unicode import FOREIGN_DIGIT
from mvlib.utils.jit import compiled
from mvlib.utils.ranking import TopK

Read = Callable[[Any], Iterable[pa.Array]]  # the texts of one block

# Which tokens count as words, as RE2 patterns.
UNICODE_WORDS = f"^[^0-9{FOREIGN_DIGIT}]+$"
ASCII_WORDS = "^[a-z]+$"

# A task passes its counts on and starts afresh at this many distinct tokens: about 200 MB.
MAX_DISTINCT_TOKENS = 2_000_000

# A group's most frequent words, and its numbers of occurrences and of distinct words.
TopWords = tuple[TopK, int, int]


class Vocabulary(NamedTuple):
    table: pa.Table  # (word, count), the most frequent first and ties by word
    n_occurrences: int  # the total over all words, kept or not
    n_distinct: int

    @classmethod
    def of(cls, top: TopWords) -> "Vocabulary":
        best, n_occurrences, n_distinct = top
        table = pa.table({"word": best.rows["id"].cast(pa.string()), "count": best.rows["score"]})
        return cls(table, n_occurrences, n_distinct)

    @property
    def words(self) -> pa.Array:
        return self.table["word"].combine_chunks()


class StringCounter:
    """A counter of strings, which numbers them as a `Lexicon` does, starting with `first`."""

    def __init__(self, first: pa.Array | None = None) -> None:
        self._lexicon = Lexicon(first)
        self._counts = np.zeros(len(self), np.int64)

    def __len__(self) -> int:
        return len(self._lexicon)

    def add(self, spans: Spans, counts: np.ndarray | None = None) -> np.ndarray:
        """Count each string once, or `counts` times, and return their numbers."""
        numbers = self._lexicon.add(spans)
        self._counts = with_room(self._counts, len(self))
        _add_at(self._counts, numbers, counts)
        return numbers

    def table(self) -> pa.Table:
        return pa.table({"word": self._lexicon.strings(), "count": self._counts[: len(self)]})

    def matching(self, pattern: str) -> pa.Table:
        table = self.table()
        is_word = pc.match_substring_regex(table["word"], pattern)
        return table.filter(pc.and_(is_word, pc.greater(table["count"], 0)))


def count_vocabulary(blocks: Shards[Any], read: Read, size: int, pattern: str) -> Vocabulary:
    """Count the `size` most frequent tokens that match `pattern`."""
    return most_frequent(blocks, lambda block: count_words(read(block), pattern), size)


def most_frequent(
    blocks: Shards[Any], count: Callable[[Any], Iterable[pa.Table]], size: int
) -> Vocabulary:
    """Return the `size` most frequent strings in the (word, count) tables that `count` yields.

    The number of distinct strings grows with the corpus, so they are summed on the executors.
    """
    n_groups = len(blocks)

    def split(block: Any, count: Callable[..., Any]) -> Iterator[tuple[int, pa.Table]]:
        for table in count(block):
            yield from spread_words(table, n_groups)

    groups = blocks.regroup(split, partial(top_words, size), n_groups, count)
    return Vocabulary.of(groups.sum(lambda group: group))


def count_words(texts: Iterable[pa.Array], pattern: str) -> Iterator[pa.Table]:
    """Count the tokens that match `pattern` into (word, count) tables of bounded size."""
    counter = StringCounter()
    for tokens in chain.from_iterable(map(scan, texts)):
        counter.add(tokens.spans)
        if len(counter) > MAX_DISTINCT_TOKENS:
            yield counter.matching(pattern)
            counter = StringCounter()
    yield counter.matching(pattern)


def count_strings(strings: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Count the strings into a (word, count) table for `most_frequent`, without nulls and ""."""
    counted = pc.value_counts(strings.filter(pc.not_equal(strings, "")))
    return pa.table(counted.flatten(), ["word", "count"])


def tokens_of(read: Read, block: Any) -> Iterator[Tokens]:
    for texts in read(block):
        yield from scan(texts)


def spread_words(table: pa.Table, n_groups: int) -> Iterator[tuple[int, pa.Table]]:
    for group, rows in group_rows(hash_strings(table["word"]), n_groups):
        yield group, table.take(rows)


def top_words(size: int, pieces: list[pa.Table]) -> TopWords:
    counter = StringCounter()
    for piece in pieces:
        counter.add(Spans.of(piece["word"]), piece["count"].to_numpy())
    words, counts = counter.table().columns
    rows = pa.table({"group": np.zeros(len(words), np.int8), "score": counts, "id": words})
    return TopK(rows, size), int(counts.to_numpy().sum()), len(words)


@compiled
def _add_at(totals: np.ndarray, numbers: np.ndarray, counts: np.ndarray | None) -> None:
    for index in range(len(numbers)):
        totals[np.uint32(numbers[index])] += 1 if counts is None else counts[index]
