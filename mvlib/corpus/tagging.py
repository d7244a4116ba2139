"""Tags from other files, pooled over users and joined to pages. No text is shuffled for it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus import records
from mvlib.corpus.cells import COUNT, aggregated, as_integers
from mvlib.corpus.columns import Columns
from mvlib.corpus.gather import Gathered, merge_pieces, scatter, stack
from mvlib.corpus.ledger import Ledger, Rejection
from mvlib.corpus.records import first_name
from mvlib.corpus.tags import exploded, pooled_lists, settle_spaces
from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.strings import map_distinct

# With a scheme, with www., or with a dotted host before a slash: other ids match only exactly.
ADDRESS = re.compile(
    r"(?:(?:https?:|ftp:)?//|(?=www\.|[\w-]+(?:\.[\w-]+)+/))(?:www\.)?([^/?#]*)([^?#]*)([^#]*)",
    re.IGNORECASE,
)
MAX_USERS = 10**6  # of one tag on one page, where the tag is stored once for each


class Joined(NamedTuple):
    tags: pa.Table | None  # (a page's id, tag, count)
    rejected: list[Rejection]
    n_listed: int  # distinct addresses in the tag files
    n_matched: int


def url_key(url: str) -> str:
    """The same for URLs that differ in scheme, www., host case, fragment or trailing slash."""
    parts = ADDRESS.match(url)
    return parts[1].lower() + parts[2].rstrip("/") + parts[3] if parts else url


def tag_rows(
    separator: str | None, batch: pa.RecordBatch, columns: Columns, ledger: Ledger
) -> pa.Table:
    """A batch of a tag file as (id, tags, user, count), where the id is the address's key."""
    cells = first_name(batch, columns.roles["count"]).fill_null("1")
    counts = as_integers(pc.if_else(pc.match_substring_regex(cells, f"^({COUNT})$"), cells, None))
    wrong = pc.index(pc.less(counts, MAX_USERS).fill_null(False), False).as_py()
    if wrong >= 0:
        raise MvlibError(
            f"{batch[records.SOURCE][wrong]}, line {batch[records.POSITION][wrong]}: the count "
            f"{cells[wrong]} is no whole number below a million. Mend it, or rename the column."
        )
    rows = {
        "id": _keys(records.ids_of(batch, columns)),
        "user": first_name(batch, columns.roles["user"]),
        "count": counts,
    }
    return pa.table(rows | records.tags_of(batch, columns, separator, ledger))


def join_tags(
    pages: Shards[Gathered], listed: Shards[Gathered], tag_cells: Counter[str]
) -> Shards[Joined]:
    """The pooled tags of each page that the tag files list under its id or its URL."""
    addresses = pages.regroup(_scatter_addresses, stack, len(listed), len(listed))
    return addresses.zip(listed).map(_join, tag_cells)


def add_tags(pages: Shards[Gathered], joined: Shards[Joined]) -> Shards[Gathered]:
    """The blocks with a column of joined tags, and with the tag files' rejections."""
    return pages.zip(joined.regroup(_scatter_tags, merge_pieces, len(pages), len(pages))).map(_add)


def count_matches(joined: Joined) -> tuple[int, int]:
    return joined.n_listed, joined.n_matched


def first_id(blocks: Shards[Gathered]) -> str:
    """An example for an error message."""
    ids = blocks.collect(lambda block: block.records and pc.min(block.records["id"]).as_py())
    return repr(min(filter(None, ids), default=""))


def _keys(urls: pa.Array | pa.ChunkedArray) -> pa.Array:
    return map_distinct(url_key, urls, pa.string())


def _scatter_addresses(block: Gathered, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    if block.records is not None:
        for column in ("id", records.URL):
            pages = block.records.select(["id", records.URL]).filter(pc.field(column).is_valid())
            yield from scatter(
                pa.table({"id": _keys(pages[column]), "page": pages["id"]}), n_blocks
            )


def _join(pair: tuple[pa.Table | None, Gathered], tag_cells: Counter[str]) -> Joined:
    addresses, (rows, ledger) = pair
    if rows is None:
        return Joined(None, ledger.rejected, 0, 0)
    pooled = _pool(rows, tag_cells)
    n_listed = len(pooled["id"].unique())
    if addresses is None:
        return Joined(None, ledger.rejected, n_listed, 0)
    addresses = addresses.group_by(["id", "page"], use_threads=False).aggregate([])
    matches = pooled.join(addresses, "id", join_type="inner", use_threads=False)
    tags = matches.select(["page", "tag", "count"]).rename_columns({"page": "id"})
    return Joined(tags, ledger.rejected, n_listed, len(matches["id"].unique()))


def _pool(rows: pa.Table, tag_cells: Counter[str]) -> pa.Table:
    """(id, tag, count): how many users gave each address each tag. A named user counts once."""
    rows = rows.filter(pc.greater(rows["count"], 0))
    places, tags = exploded(settle_spaces(rows["tags"], rows[records.SPACED], tag_cells))
    uses = rows.select(["id", "user", "count"]).take(places).append_column("tag", tags)
    is_named = uses["user"].is_valid()
    named = aggregated(uses.filter(is_named), ["id", "user", "tag"], "max")
    nameless = uses.filter(pc.invert(is_named)).select(named.column_names)
    return aggregated(pa.concat_tables([named, nameless]), ["id", "tag"], "sum")


def _scatter_tags(joined: Joined, n_blocks: int) -> Iterator[tuple[int, pa.Table | Ledger]]:
    if joined.tags:
        yield from scatter(joined.tags, n_blocks)
    yield 0, Ledger(rejected=joined.rejected)


def _add(pair: tuple[Gathered, Gathered]) -> Gathered:
    (pages, ledger), (joined, skipped) = pair
    if pages is None or joined is None:
        return Gathered(pages, ledger + skipped)
    uses = joined.append_column("row", pc.index_in(joined["id"], pages["id"]))
    column = pooled_lists(uses.drop_columns("id"), len(pages))
    return Gathered(pages.append_column(records.JOINED_TAGS, column), ledger + skipped)
