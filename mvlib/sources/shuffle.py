"""The shuffle that streams files into blocks by id, and carries their read statistics along."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import pyarrow as pa

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_strings
from mvlib.sources.cells import concatenate
from mvlib.sources.columns import Columns
from mvlib.sources.read_stats import ReadStats, rejection_table
from mvlib.sources.reader import Reader
from mvlib.sources.splits import Split

Convert = Callable[[pa.RecordBatch, Columns, ReadStats], pa.Table]
Source = TypeVar("Source")  # a split of files, or a block that was gathered before
Read = Callable[[Source, ReadStats], Iterator[pa.Table]]
Resolve = Callable[[pa.Table, ReadStats], pa.Table]


class RecordBlock(NamedTuple):
    """One block's records, if it has any, and a share of the read statistics."""

    records: pa.Table | None
    stats: ReadStats

    def totals(self) -> ReadStats:
        return self.stats.totals()

    def rejections(self) -> pa.Table:
        return rejection_table(self.stats.rejected)


def gather(
    splits: Shards[Source], read: Read[Source], n_blocks: int, resolve: Resolve | None = None
) -> Shards[RecordBlock]:
    """Shuffle by `id` the tables that `read` yields, and apply `resolve` to each whole block."""
    merge = partial(merge_pieces, resolve=resolve)
    return splits.numbered().regroup(_scatter_split, merge, n_blocks, read, n_blocks)


def converted(
    reader: Reader, convert: Convert, split: Split, stats: ReadStats
) -> Iterator[pa.Table]:
    for batch in reader.batches(split, stats):
        yield convert(batch, reader.columns, stats)


def scatter(table: pa.Table, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    """Yield (block, its rows), assigning each row by the hash of its id."""
    for block, rows in group_rows(hash_strings(table["id"]), n_blocks):
        yield block, table.take(rows)


def stack_tables(pieces: list[pa.Table]) -> pa.Table | None:
    return concatenate(pieces) if pieces else None


def _scatter_split(
    numbered: tuple[int, Source], read: Read[Source], n_blocks: int
) -> Iterator[tuple[int, pa.Table | ReadStats]]:
    number, split = numbered
    stats = ReadStats()
    for table in read(split, stats):
        yield from scatter(table, n_blocks)
    yield number % n_blocks, stats


def read_again(block: RecordBlock, stats: ReadStats) -> Iterator[pa.Table]:
    """Yield a gathered block's records, so that `gather` can move those whose ids have changed."""
    stats.add(block.stats)
    if block.records:
        yield block.records


def merge_pieces(pieces: list[pa.Table | ReadStats], resolve: Resolve | None = None) -> RecordBlock:
    stats = sum((piece for piece in pieces if isinstance(piece, ReadStats)), ReadStats())
    records = stack_tables([piece for piece in pieces if not isinstance(piece, ReadStats)])
    return RecordBlock(resolve(records, stats) if resolve and records else records, stats)
