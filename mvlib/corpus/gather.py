"""One shuffle that streams files into blocks by id, and carries the account along."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import pyarrow as pa

from mvlib.corpus.cells import concatenate
from mvlib.corpus.columns import Columns
from mvlib.corpus.ledger import Ledger, rejection_table
from mvlib.corpus.reader import Reader
from mvlib.corpus.splits import Split
from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_strings

Convert = Callable[[pa.RecordBatch, Columns, Ledger], pa.Table]
Source = TypeVar("Source")  # a split of files, or a block that was gathered before
Read = Callable[[Source, Ledger], Iterator[pa.Table]]
Settle = Callable[[pa.Table, Ledger], pa.Table]


class Gathered(NamedTuple):
    """One block's records, if it got any, and the account of some of the reading."""

    records: pa.Table | None
    ledger: Ledger


def gather(
    splits: Shards[Source], read: Read[Source], n_blocks: int, settle: Settle | None = None
) -> Shards[Gathered]:
    """`read` yields a split's tables, each with an `id`; `settle` sees all of a block's rows."""
    merge = partial(merge_pieces, settle=settle)
    return splits.numbered().regroup(_scatter_split, merge, n_blocks, read, n_blocks)


def regather(blocks: Shards[Gathered], n_blocks: int, settle: Settle) -> Shards[Gathered]:
    """Move records whose ids have changed to the blocks of their new ids."""
    return gather(blocks, _read_again, n_blocks, settle)


def converted(reader: Reader, convert: Convert, split: Split, ledger: Ledger) -> Iterator[pa.Table]:
    for batch in reader.batches(split, ledger):
        yield convert(batch, reader.columns, ledger)


def scatter(table: pa.Table, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    """The table's rows, by the block that the hash of their id gives them."""
    for block, rows in group_rows(hash_strings(table["id"]), n_blocks):
        yield block, table.take(rows)


def stack(pieces: list[pa.Table]) -> pa.Table | None:
    return concatenate(pieces) if pieces else None


def account_of(block: Gathered) -> Ledger:
    return block.ledger.totals()


def rejections_of(block: Gathered) -> pa.Table:
    return rejection_table(block.ledger.rejected)


def _scatter_split(
    numbered: tuple[int, Source], read: Read[Source], n_blocks: int
) -> Iterator[tuple[int, pa.Table | Ledger]]:
    number, split = numbered
    ledger = Ledger()
    for table in read(split, ledger):
        yield from scatter(table, n_blocks)
    yield number % n_blocks, ledger


def _read_again(block: Gathered, ledger: Ledger) -> Iterator[pa.Table]:
    ledger.add(block.ledger)
    if block.records:
        yield block.records


def merge_pieces(pieces: list[pa.Table | Ledger], settle: Settle | None = None) -> Gathered:
    ledger = sum((piece for piece in pieces if isinstance(piece, Ledger)), Ledger())
    records = stack([piece for piece in pieces if not isinstance(piece, Ledger)])
    return Gathered(settle(records, ledger) if settle and records else records, ledger)
