"""The path by which records from any source become blocks of pages, with one page per id.

A hash of its id gives a page its block, and each block is sorted by id.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import count_blocks
from mvlib.errors import MvlibError
from mvlib.settings.sources import PageSettings
from mvlib.sources import records
from mvlib.sources.cells import conform, storable
from mvlib.sources.columns import ColumnRoles, Columns, kept_columns
from mvlib.sources.counts import Counts
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.reader import Reader
from mvlib.sources.records import PAGE_SCHEMA
from mvlib.sources.repeated_ids import resolve_repeats
from mvlib.sources.shuffle import Read, RecordBlock, Source, gather, read_again, scatter
from mvlib.sources.splits import Split
from mvlib.sources.tag_cells import extended, split_spaced_tags


class Origin(NamedTuple):
    """The source of some pages, for an export that reads the user's rows again."""

    splits: Shards[Split]
    reader: Reader


@dataclass(frozen=True)
class Pages:
    """Blocks of pages, with the columns of PAGE_SCHEMA, then kept and requested columns."""

    shards: Shards[pa.Table]
    n_pages: int
    n_tagged: int = 0
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    kept: list[str] = field(default_factory=list)
    requested: tuple[str, ...] = ()  # the columns of further views
    origin: Origin | None = None
    counts: Counts | None = None  # if the input held counts; its items then have only ids

    @property
    def of(self) -> str:
        """What the items are: pages, or words."""
        return self.counts.of if self.counts else "pages"

    @classmethod
    def of_counts(cls, counts: Counts, settings: PageSettings) -> "Pages":
        ids = counts.shards.map(
            lambda b: pa.table({"id": b.ids, "text": pa.repeat("", len(b.ids))})
        )
        return cls(ids, counts.n_items, 0, ColumnRoles.of(settings, None), counts=counts)


class PageStats(NamedTuple):
    """Totals of some pages, with their read statistics. Those of disjoint blocks add up."""

    n_pages: int
    n_tagged: int
    n_blank: int
    text_bytes: int
    stats: ReadStats


def gather_pages(
    sources: Shards[Source], read: Read[Source], n_blocks: int, settings: PageSettings
) -> tuple[Shards[RecordBlock], PageStats]:
    """Shuffle records by id, and resolve repeated ids. A poor `n_blocks` only costs time."""
    resolve = partial(resolve_repeats, bool(settings.id_column))
    blocks = gather(sources, read, n_blocks, resolve)
    totals = blocks.sum(count_pages)
    if totals.stats.n_renamed:
        blocks = gather(blocks, read_again, count_blocks(totals.text_bytes), resolve)
        totals = blocks.sum(count_pages)
    return blocks, totals


def count_pages(block: RecordBlock) -> PageStats:
    pages, stats = block.records, block.stats.totals()
    if not pages:
        return PageStats(0, 0, 0, 0, stats)
    is_tagged = pages["tags"].is_valid().to_numpy()
    if records.JOINED_TAGS in pages.column_names:
        is_tagged = is_tagged | pages[records.JOINED_TAGS].is_valid().to_numpy()
    sizes = pc.binary_length(pages["text"]).to_numpy()
    n_tagged, n_blank = int(is_tagged.sum()), int((sizes == 0).sum())
    return PageStats(len(pages), n_tagged, n_blank, int(sizes.sum()), stats)


def finish_pages(
    blocks: Shards[RecordBlock], totals: PageStats, settings: PageSettings, columns: Columns
) -> Pages:
    """Split the tags, and make as many blocks as the text calls for, now that its size is known."""
    schema, n_blocks = _schema(columns, totals.stats), count_blocks(totals.text_bytes)
    separator = columns.found_separator or totals.stats.tag_stats.separator
    if n_blocks == len(blocks):
        shards = blocks.map(_finish, schema, separator)
    else:
        merge = partial(_merge_sorted, schema)
        shards = blocks.regroup(_finish_and_scatter, merge, n_blocks, schema, separator, n_blocks)
    roles = ColumnRoles.of(settings, separator)
    return Pages(
        shards, totals.n_pages, totals.n_tagged, roles, kept_columns(settings), columns.requested
    )


def finish_rows(block: RecordBlock, columns: Columns) -> pa.Table:
    """Finish one table's records as `finish_pages` does, but keep the order of its rows."""
    separator = columns.found_separator or block.stats.tag_stats.separator
    return _finish(block, _schema(columns, block.stats), separator)


def _schema(columns: Columns, stats: ReadStats) -> pa.Schema:
    for name in (*columns.named, *columns.required):
        if name not in stats.column_types:
            raise MvlibError(f"No input has a column named {name!r}. Check the spelling.")
    kinds = {name: storable(stats.column_types.get(name, pa.null())) for name in columns.carried}
    return pa.schema([*PAGE_SCHEMA, *kinds.items()])


def _finish(block: RecordBlock, schema: pa.Schema, tag_separator: str | None) -> pa.Table:
    found = block.records
    if not found:
        return schema.empty_table()
    tags = split_spaced_tags(found["tags"], found[records.SPACED], tag_separator)
    if records.JOINED_TAGS in found.column_names:
        tags = extended(tags, found[records.JOINED_TAGS])
    return conform(found, schema).set_column(schema.get_field_index("tags"), "tags", tags)


def _finish_and_scatter(
    block: RecordBlock, schema: pa.Schema, tag_separator: str | None, n_blocks: int
) -> Iterator[tuple[int, pa.Table]]:
    return scatter(_finish(block, schema, tag_separator), n_blocks)


def _merge_sorted(schema: pa.Schema, pieces: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(pieces or [schema.empty_table()]).sort_by("id")
