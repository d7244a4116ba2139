"""Blocks of pages: one page per id, placed by a hash of the id and sorted by it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus import records
from mvlib.corpus.cells import column_of, conform, storable
from mvlib.corpus.columns import Columns, distinct_names, find, kept_columns
from mvlib.corpus.gather import Gathered, scatter
from mvlib.corpus.ledger import Ledger
from mvlib.corpus.reader import Reader
from mvlib.corpus.records import PAGE_SCHEMA, records_of
from mvlib.corpus.splits import Split
from mvlib.corpus.tags import extended, settle_spaces
from mvlib.engine import Engine, Shards
from mvlib.engine.keys import count_blocks
from mvlib.errors import MvlibError
from mvlib.settings.corpus import PageSettings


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


class Census(NamedTuple):
    n_pages: int
    n_tagged: int
    n_blank: int
    text_bytes: int
    ledger: Ledger


def take_census(block: Gathered) -> Census:
    pages, ledger = block.records, block.ledger.totals()
    if not pages:
        return Census(0, 0, 0, 0, ledger)
    is_tagged = pages["tags"].is_valid().to_numpy()
    if records.JOINED_TAGS in pages.column_names:
        is_tagged = is_tagged | pages[records.JOINED_TAGS].is_valid().to_numpy()
    sizes = pc.binary_length(pages["text"]).to_numpy()
    return Census(
        len(pages), int(is_tagged.sum()), int((sizes == 0).sum()), int(sizes.sum()), ledger
    )


def page_blocks(gathered: Shards[Gathered], census: Census, columns: Columns) -> Shards[pa.Table]:
    """The finished blocks. Their number follows from the text, whose size is known only now."""
    schema = _schema(columns, census.ledger)
    tag_separator = census.ledger.tag_stats.separator
    n_blocks = count_blocks(census.text_bytes)
    if n_blocks == len(gathered):
        return gathered.map(_finish, schema, tag_separator)
    merge = partial(_merge_sorted, schema)
    return gathered.regroup(_finish_and_scatter, merge, n_blocks, schema, tag_separator, n_blocks)


def page_table(
    table: Any,
    settings: PageSettings | None = None,
    columns: Sequence[str] = (),
    optional_columns: Sequence[str] = (),
) -> pa.Table:
    """A pandas or Arrow table in the schema of pages, row for row.

    Without an id column, rows are numbered from 0; with one, a row that lacks its id is `row:N`.
    `optional_columns` are all null if the table lacks them. The `paths` of `settings` are not used.
    """
    settings = settings or PageSettings(paths=[])
    wanted = Columns.of_pages(settings, columns, optional_columns)
    batch = _as_batch(table, wanted)
    numbers = ids = pa.array(np.arange(len(table)))
    if find(batch, wanted.roles["id"]):
        ids = pc.binary_join_element_wise("row", numbers.cast(pa.string()), ":")
    places = {records.SOURCE: numbers, records.POSITION: numbers, records.MADE_UP_ID: ids}
    for name, cells in places.items():
        batch = batch.append_column(name, cells)
    ledger = Ledger()
    found = Gathered(records_of(settings.tag_separator, batch, wanted, ledger), ledger)
    return _finish(found, _schema(wanted, ledger), ledger.tag_stats.separator)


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
    census = take_census(Gathered(pages, Ledger()))
    n_blocks = count_blocks(census.text_bytes)
    blocks = dict(scatter(pages.sort_by("id"), n_blocks))
    empty = pages.schema.empty_table()
    shards = engine.distribute([blocks.get(block, empty) for block in range(n_blocks)])
    return Pages(shards, len(pages), census.n_tagged, kept_columns(settings) if settings else [])


def regrouped(tables: Shards[pa.Table]) -> Shards[pa.Table]:
    """Tables of pages in the blocks that files of them would give, so that sums round alike."""
    census = tables.sum(lambda pages: take_census(Gathered(pages, Ledger())))
    n_blocks = count_blocks(census.text_bytes)
    schema = tables.collect(lambda pages: pages.schema)[0]
    return tables.regroup(scatter, partial(_merge_sorted, schema), n_blocks, n_blocks)


def _as_batch(table: Any, columns: Columns) -> pa.RecordBatch:
    if isinstance(table, pa.Table | pa.RecordBatch):
        _check_columns(table.column_names, columns)
        cells = zip(distinct_names(table.column_names), pa.table(table).columns, strict=True)
        return pa.record_batch({n: c.combine_chunks() for n, c in cells if columns.knows(n)})
    if not hasattr(table, "columns"):
        raise MvlibError(f"Pages must be a pandas or Arrow table, not a {type(table).__name__}.")
    _check_columns(names := distinct_names(list(map(str, table.columns))), columns)
    wanted = {name: table.iloc[:, n] for n, name in enumerate(names) if columns.knows(name)}
    values = {n: c.astype(object).where(c.notna(), None).tolist() for n, c in wanted.items()}
    return pa.record_batch({name: column_of(cells) for name, cells in values.items()})


def _check_columns(names: list[str], columns: Columns) -> None:
    if complaint := columns.complaint(names):
        raise MvlibError(f"The table {complaint.replace('--text-column', 'text_column')}")


def _schema(columns: Columns, ledger: Ledger) -> pa.Schema:
    for name in (*columns.named, *columns.required):
        if name not in ledger.column_types:
            raise MvlibError(f"No input has a column named {name!r}. Check the spelling.")
    kinds = {name: storable(ledger.column_types.get(name, pa.null())) for name in columns.carried}
    return pa.schema([*PAGE_SCHEMA, *kinds.items()])


def _finish(block: Gathered, schema: pa.Schema, tag_separator: str | None) -> pa.Table:
    found = block.records
    if not found:
        return schema.empty_table()
    tags = settle_spaces(found["tags"], found[records.SPACED], tag_separator)
    if records.JOINED_TAGS in found.column_names:
        tags = extended(tags, found[records.JOINED_TAGS])
    return conform(found, schema).set_column(schema.get_field_index("tags"), "tags", tags)


def _finish_and_scatter(
    block: Gathered, schema: pa.Schema, tag_separator: str | None, n_blocks: int
) -> Iterator[tuple[int, pa.Table]]:
    return scatter(_finish(block, schema, tag_separator), n_blocks)


def _merge_sorted(schema: pa.Schema, pieces: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(pieces or [schema.empty_table()]).sort_by("id")
