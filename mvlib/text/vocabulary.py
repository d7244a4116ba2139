"""The most frequent words of a corpus, exactly."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_strings
from mvlib.engine.leaders import Leaders
from mvlib.jit import compiled
from mvlib.text.lexicon import Lexicon, Spans, with_room
from mvlib.text.scanner import Tokens, scan
from mvlib.text.unicode import FOREIGN_DIGIT

Read = Callable[[Any], Iterable[pa.Array]]  # the texts of one block

# Which tokens count as words, as RE2 patterns.
UNICODE_WORDS = f"^[^0-9{FOREIGN_DIGIT}]+$"
ASCII_WORDS = "^[a-z]+$"

# A task passes its counts on and starts afresh at this many distinct tokens: about 200 MB.
MAX_DISTINCT_TOKENS = 2_000_000


class Vocabulary(NamedTuple):
    table: pa.Table  # (word, count), the most frequent first and ties by word
    n_occurrences: int  # of all words, kept or not
    n_distinct: int


class StringCounter:
    def __init__(self) -> None:
        self._lexicon = Lexicon()
        self._counts = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._lexicon)

    def add(self, spans: Spans, counts: np.ndarray | None = None) -> None:
        """Count each string once, or `counts` times."""
        numbers = self._lexicon.add(spans)
        self._counts = with_room(self._counts, len(self))
        _add_at(self._counts, numbers, counts)

    def table(self) -> pa.Table:
        return pa.table({"word": self._lexicon.strings(), "count": self._counts[: len(self)]})


def count_vocabulary(blocks: Shards[Any], read: Read, size: int, pattern: str) -> Vocabulary:
    """The `size` most frequent tokens that match `pattern`."""
    return most_frequent(blocks, partial(_count_words, read, pattern), size)


def most_frequent(
    blocks: Shards[Any], count: Callable[[Any], Iterable[pa.Table]], size: int
) -> Vocabulary:
    """The `size` most frequent strings, from the (word, count) tables that `count` yields.

    The number of distinct strings grows with the corpus, so they are summed on the executors.
    """
    n_groups = len(blocks)
    groups = blocks.regroup(_spread, partial(_best_of_group, size), n_groups, count, n_groups)
    best, n_occurrences, n_distinct = groups.sum(lambda group: group)
    table = pa.table({"word": best.rows["id"].cast(pa.string()), "count": best.rows["score"]})
    return Vocabulary(table, n_occurrences, n_distinct)


def tally(strings: pa.Array | pa.ChunkedArray) -> pa.Table:
    """A (word, count) table of the strings, for `most_frequent`. Nulls and "" are left out."""
    counted = pc.value_counts(strings.filter(pc.not_equal(strings, "")))
    return pa.table(counted.flatten(), ["word", "count"])


def tokens_of(read: Read, block: Any) -> Iterator[Tokens]:
    for texts in read(block):
        yield from scan(texts)


def _count_words(read: Read, pattern: str, block: Any) -> Iterator[pa.Table]:
    def words(counter: StringCounter) -> pa.Table:
        table = counter.table()
        return table.filter(pc.match_substring_regex(table["word"], pattern))

    counter = StringCounter()
    for tokens in tokens_of(read, block):
        counter.add(tokens.spans)
        if len(counter) > MAX_DISTINCT_TOKENS:
            yield words(counter)
            counter = StringCounter()
    yield words(counter)


def _spread(
    block: Any, count: Callable[[Any], Iterable[pa.Table]], n_groups: int
) -> Iterator[tuple[int, pa.Table]]:
    for table in count(block):
        for group, rows in group_rows(hash_strings(table["word"]), n_groups):
            yield group, table.take(rows)


def _best_of_group(size: int, pieces: list[pa.Table]) -> tuple[Leaders, int, int]:
    counter = StringCounter()
    for piece in pieces:
        counter.add(Spans.of(piece["word"]), piece["count"].to_numpy())
    words, counts = counter.table().columns
    rows = pa.table({"group": np.zeros(len(words), np.int8), "score": counts, "id": words})
    return Leaders(rows, size), int(counts.to_numpy().sum()), len(words)


@compiled
def _add_at(totals: np.ndarray, numbers: np.ndarray, counts: np.ndarray | None) -> None:
    for index in range(len(numbers)):
        totals[np.uint32(numbers[index])] += 1 if counts is None else counts[index]
