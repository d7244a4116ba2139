"""Blocks of pages: one page per id, placed by a hash of the id and sorted by it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus import records
from mvlib.corpus.cells import column_of, concatenate, conform
from mvlib.corpus.columns import Columns
from mvlib.corpus.corpus import Reader
from mvlib.corpus.ledger import Ledger, rejection_table
from mvlib.corpus.records import PAGE_SCHEMA, records_of
from mvlib.corpus.repeats import settle_repeats
from mvlib.corpus.splits import Split
from mvlib.corpus.tags import split_at_spaces
from mvlib.engine import Engine, Shards
from mvlib.engine.keys import count_blocks, group_rows, hash_strings
from mvlib.errors import MvlibError
from mvlib.settings.corpus import PageSettings

NO_RECORDS = (
    PAGE_SCHEMA.append(pa.field(records.URL, pa.string()))
    .append(pa.field(records.SPACED, pa.bool_()))
    .empty_table()
)


class Origin(NamedTuple):
    """Where pages came from, for an export that reads the user's rows again."""

    splits: Shards[Split]
    reader: Reader


@dataclass(frozen=True)
class Pages:
    """Each block has id, text, tags, label and labels, then the kept and requested columns."""

    shards: Shards[pa.Table]
    n_pages: int
    n_tagged: int
    kept: list[str] = field(default_factory=list)
    origin: Origin | None = None


class Gathered(NamedTuple):
    """One block's records, a record per id, with the account of some of the reading."""

    records: pa.Table
    ledger: Ledger


class Census(NamedTuple):
    n_pages: int
    n_tagged: int
    text_bytes: int
    ledger: Ledger


def scatter(table: pa.Table, column: str, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    """The table's rows, by the block that the hash of a column gives them."""
    for block, rows in group_rows(hash_strings(table[column]), n_blocks):
        yield block, table.take(rows)


def gather(
    splits: Shards[Split], reader: Reader, separator: str | None, n_blocks: int
) -> Shards[Gathered]:
    """Stream the files through one shuffle, which brings the repeats of an id together."""
    return splits.numbered().regroup(_read_records, _settle, n_blocks, reader, separator, n_blocks)


def take_census(gathered: Gathered) -> Census:
    pages = gathered.records
    text_bytes = pc.sum(pc.binary_length(pages["text"])).as_py() or 0
    n_tagged = len(pages) - pages["tags"].null_count
    return Census(len(pages), n_tagged, text_bytes, gathered.ledger + Ledger())


def rejections_of(gathered: Gathered) -> pa.Table:
    return rejection_table(gathered.ledger.rejected)


def page_blocks(gathered: Shards[Gathered], census: Census, columns: Columns) -> Shards[pa.Table]:
    """The finished blocks. Their number follows from the text, whose size is known only now."""
    schema = _schema(columns, census.ledger)
    punctuated = census.ledger.punctuated_tags
    n_blocks = count_blocks(census.text_bytes)
    if n_blocks == len(gathered):
        return gathered.map(_finish, schema, punctuated)
    merge = _MergeSorted(schema)
    return gathered.regroup(_finish_and_scatter, merge, n_blocks, schema, punctuated, n_blocks)


def page_table(
    table: Any, settings: PageSettings | None = None, columns: Sequence[str] = ()
) -> pa.Table:
    """A pandas or Arrow table in the schema of pages, row for row.

    A row without an id gets its number, from 0. The `paths` of `settings` are not used.
    """
    settings = settings or PageSettings(paths=[])
    wanted = Columns.of_pages(settings, columns)
    batch = _as_batch(table, wanted)
    numbers = pa.array(np.arange(len(table)))
    for name in (records.SOURCE, records.POSITION, records.MADE_UP_ID):
        batch = batch.append_column(name, numbers)
    ledger = Ledger()
    found = Gathered(records_of(batch, wanted, settings.tag_separator, ledger), ledger)
    return _finish(found, _schema(wanted, ledger), ledger.punctuated_tags)


def pages_from_table(
    engine: Engine, table: Any, settings: PageSettings | None = None, columns: Sequence[str] = ()
) -> Pages:
    """Shard a table that the driver holds. Every row is kept, so ids must not repeat."""
    pages = page_table(table, settings, columns)
    uses = pc.value_counts(pages["id"])
    if len(uses) < len(pages):
        repeated = uses.filter(pc.greater(uses.field("counts"), 1))[0]["values"]
        raise MvlibError(
            f"The id {repeated} is on more than one row. Drop the repeats, or the id column."
        )
    n_blocks = count_blocks(pc.sum(pc.binary_length(pages["text"])).as_py() or 0)
    blocks = dict(scatter(pages.sort_by("id"), "id", n_blocks))
    empty = pages.schema.empty_table()
    shards = engine.distribute([blocks.get(block, empty) for block in range(n_blocks)])
    n_tagged = len(pages) - pages["tags"].null_count
    return Pages(shards, len(pages), n_tagged, kept_columns(settings) if settings else [])


def kept_columns(settings: PageSettings) -> list[str]:
    return [name for name in settings.keep if name != "id"]  # every per-page table has the id


def _as_batch(table: Any, columns: Columns) -> pa.RecordBatch:
    if isinstance(table, pa.Table | pa.RecordBatch):
        columns.check("The table", table.column_names)
        cells = zip(table.column_names, pa.table(table).columns, strict=True)
        return pa.record_batch({n: c.combine_chunks() for n, c in cells if columns.knows(n)})
    if not hasattr(table, "columns"):
        raise MvlibError(f"Pages must be a pandas or Arrow table, not a {type(table).__name__}.")
    columns.check("The table", [str(name) for name in table.columns])
    wanted = {str(name): cells for name, cells in table.items() if columns.knows(str(name))}
    values = {n: c.astype(object).where(c.notna(), None).tolist() for n, c in wanted.items()}
    return pa.record_batch({name: column_of(cells) for name, cells in values.items()})


def _read_records(
    numbered: tuple[int, Split], reader: Reader, separator: str | None, n_blocks: int
) -> Iterator[tuple[int, pa.Table | Ledger]]:
    number, split = numbered
    ledger = Ledger()
    for batch in reader.batches(split, ledger):
        yield from scatter(records_of(batch, reader.columns, separator, ledger), "id", n_blocks)
    yield number % n_blocks, ledger


def _settle(pieces: list[pa.Table | Ledger]) -> Gathered:
    ledgers = [piece for piece in pieces if isinstance(piece, Ledger)]
    tables = [piece for piece in pieces if not isinstance(piece, Ledger)]
    ledger = sum(ledgers, Ledger())
    ledger.rejected = [rejection for each in ledgers for rejection in each.rejected]
    if not tables:
        return Gathered(NO_RECORDS, ledger)
    settled = settle_repeats(concatenate(tables), ledger)
    return Gathered(settled.drop_columns([records.SOURCE, records.POSITION]), ledger)


def _schema(columns: Columns, ledger: Ledger) -> pa.Schema:
    if absent := [name for name in columns.carried if name not in ledger.column_types]:
        raise MvlibError(f"The input has no column named {absent[0]!r}. Check the spelling.")
    carried = [pa.field(name, ledger.column_types[name]) for name in columns.carried]
    return pa.schema([*PAGE_SCHEMA, *carried])


def _finish(gathered: Gathered, schema: pa.Schema, punctuated: bool) -> pa.Table:
    pages = conform(gathered.records, schema)
    if punctuated:
        return pages
    tags = split_at_spaces(pages["tags"], gathered.records[records.SPACED])
    return pages.set_column(schema.get_field_index("tags"), "tags", tags)


def _finish_and_scatter(
    gathered: Gathered, schema: pa.Schema, punctuated: bool, n_blocks: int
) -> Iterator[tuple[int, pa.Table]]:
    return scatter(_finish(gathered, schema, punctuated), "id", n_blocks)


class _MergeSorted(NamedTuple):
    schema: pa.Schema

    def __call__(self, pieces: list[pa.Table]) -> pa.Table:
        return pa.concat_tables(pieces or [self.schema.empty_table()]).sort_by("id")
