"""Tags from other files, pooled over users and joined to pages. No text is shuffled for it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.sources import records
from mvlib.sources.cells import COUNT, aggregated, as_integers
from mvlib.sources.columns import Columns
from mvlib.sources.read_stats import ReadStats, Rejection
from mvlib.sources.repeated_ids import shared_ids
from mvlib.sources.shuffle import RecordBlock, merge_pieces, scatter, stack_tables
from mvlib.sources.tag_cells import exploded, pooled_lists, split_spaced_tags
from mvlib.utils.arrow import map_distinct

# With a scheme, with www., or with a dotted host before a slash: other ids match only exactly.
ADDRESS = re.compile(
    r"(?:(?:https?:|ftp:)?//|(?=www\.|[\w-]+(?:\.[\w-]+)+/))(?:www\.)?([^/?#]*)([^?#]*)([^#]*)"
    r"(#[/!].+)?(.*)",  # a route within a web app is a page; any other fragment may be one
    re.IGNORECASE,
)
MAX_USERS = 10**6  # of one tag on one page, where the tag is stored once for each


class Joined(NamedTuple):
    tags: pa.Table | None  # (a page's id, tag, count)
    rejected: list[Rejection]
    n_listed: int  # distinct addresses in the tag files
    n_matched: int


def url_key(url: str) -> str:
    """Normalise away a URL's scheme, www., host case, fragment and trailing slash."""
    parts = ADDRESS.match(url)
    return parts[1].lower() + parts[2].rstrip("/") + parts[3] + (parts[4] or "") if parts else url


def fragment_of(url: str) -> str:
    parts = ADDRESS.match(url)
    return parts[5].removeprefix("#") if parts else ""


def tag_rows(
    separator: str | None, batch: pa.RecordBatch, columns: Columns, stats: ReadStats
) -> pa.Table:
    """Convert a tag file's batch to (id, fragment, user, count, tags); the id is `url_key`."""
    cells = records.first_name(batch, columns.roles["count"]).fill_null("1")
    counts = as_integers(pc.if_else(pc.match_substring_regex(cells, f"^({COUNT})$"), cells, None))
    wrong = pc.index(pc.less(counts, MAX_USERS).fill_null(False), False).as_py()
    if wrong >= 0:
        raise MvlibError(
            f"{batch[records.SOURCE][wrong]}, line {batch[records.POSITION][wrong]}: the count "
            f"{cells[wrong]} is no whole number below a million. Mend it, or rename the column."
        )
    rows = _addresses(records.ids_of(batch, columns))
    rows |= {"user": records.first_name(batch, columns.roles["user"]), "count": counts}
    return pa.table(rows | records.tags_of(batch, columns, separator, stats))


def join_tags(
    pages: Shards[RecordBlock], listed: Shards[RecordBlock], tag_separator: str | None
) -> Shards[Joined]:
    """Return the pooled tags of each page that the tag files list under its id or its URL."""
    addresses = pages.regroup(_scatter_addresses, stack_tables, len(listed), len(listed))
    return addresses.zip(listed).map(_join, tag_separator)


def add_tags(pages: Shards[RecordBlock], joined: Shards[Joined]) -> Shards[RecordBlock]:
    """Add to the blocks a column of joined tags, and the tag files' rejections."""
    return pages.zip(joined.regroup(_scatter_tags, merge_pieces, len(pages), len(pages))).map(_add)


def first_id(blocks: Shards[RecordBlock]) -> str:
    """Return the smallest id, quoted, as an example for an error message."""
    ids = blocks.collect(lambda block: block.records and pc.min(block.records["id"]).as_py())
    return repr(min(filter(None, ids), default=""))


def _addresses(urls: pa.Array | pa.ChunkedArray) -> dict[str, pa.Array]:
    parts = {"id": url_key, "fragment": fragment_of}
    return {name: map_distinct(part, urls, pa.string()) for name, part in parts.items()}


def _scatter_addresses(block: RecordBlock, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    """Yield each page under its URL, under its id, and under the id that it shared, if any."""
    if (pages := block.records) is not None:
        shared = shared_ids(pages["id"])
        is_renamed = pc.not_equal(shared, pages["id"])
        ways = (
            (shared, False),
            (pages[records.URL], False),
            (pc.if_else(is_renamed, pages["id"], None), True),
        )
        for urls, is_made_up in ways:
            found = _addresses(urls.drop_null()) | {"page": pages["id"].filter(urls.is_valid())}
            found["is_made_up"] = pa.repeat(is_made_up, len(found["page"]))
            yield from scatter(pa.table(found), n_blocks)


def _join(pair: tuple[pa.Table | None, RecordBlock], tag_separator: str | None) -> Joined:
    addresses, (rows, stats) = pair
    if rows is None:
        return Joined(None, stats.rejected, 0, 0)
    uses = _uses(rows, tag_separator)
    n_listed = len(uses["id"].unique())
    if addresses is None:
        return Joined(None, stats.rejected, n_listed, 0)
    matches = _match(uses, addresses)
    tags = _pool(matches.select(["page", "user", "tag", "count"]).rename_columns({"page": "id"}))
    return Joined(tags, stats.rejected, n_listed, len(matches["id"].unique()))


def _uses(rows: pa.Table, tag_separator: str | None) -> pa.Table:
    """Return a row for each tag that a tag file gives: (id, fragment, user, count, tag)."""
    rows = rows.filter(pc.greater(rows["count"], 0))
    places, tags = exploded(split_spaced_tags(rows["tags"], rows[records.SPACED], tag_separator))
    return rows.select(["id", "fragment", "user", "count"]).take(places).append_column("tag", tags)


def _match(uses: pa.Table, addresses: pa.Table) -> pa.Table:
    """Add the `page` of each use. A fragment counts only where it tells pages apart."""

    def grouped(rows: pa.Table, keys: list[str], *aggregates: tuple[str, str]) -> pa.Table:
        return rows.group_by(keys, use_threads=False).aggregate(list(aggregates))

    def joined(left: pa.Table, right: pa.Table, keys: Any, kind: str = "inner") -> pa.Table:
        return left.join(right, keys, join_type=kind, use_threads=False)

    real = addresses.filter(~pc.field("is_made_up"))
    addresses, whole = grouped(addresses, ["id", "fragment", "page"]), ["id", "fragment"]
    others = joined(uses, addresses, whole, "left anti").drop_columns("fragment")
    # They go to the address's only fragment, or else to the page without one, which sorts first.
    first = grouped(real, ["id"], ("fragment", "min"), ("fragment", "count_distinct"))
    is_clear = (pc.field("fragment_count_distinct") == 1) | (pc.field("fragment_min") == "")
    first = first.filter(is_clear).select(["id", "fragment_min"]).rename_columns(whole)
    moved = joined(others, first, "id").select(uses.column_names)
    return joined(pa.concat_tables([uses, moved]), addresses, whole)


def _pool(uses: pa.Table) -> pa.Table:
    """Count the users of each tag on each page, as (id, tag, count). A named user counts once."""
    is_named = uses["user"].is_valid()
    named = aggregated(uses.filter(is_named), ["id", "user", "tag"], "max")
    nameless = uses.filter(pc.invert(is_named)).select(named.column_names)
    return aggregated(pa.concat_tables([named, nameless]), ["id", "tag"], "sum")


def _scatter_tags(joined: Joined, n_blocks: int) -> Iterator[tuple[int, pa.Table | ReadStats]]:
    if joined.tags:
        yield from scatter(joined.tags, n_blocks)
    yield 0, ReadStats(rejected=joined.rejected)


def _add(pair: tuple[RecordBlock, RecordBlock]) -> RecordBlock:
    (pages, stats), (joined, skipped) = pair
    if pages is None or joined is None:
        return RecordBlock(pages, stats + skipped)
    uses = joined.append_column("row", pc.index_in(joined["id"], pages["id"]))
    column = pooled_lists(uses.drop_columns("id"), len(pages))
    return RecordBlock(pages.append_column(records.JOINED_TAGS, column), stats + skipped)
