"""Tags from other files, pooled over users and joined to pages. No text is shuffled for it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus import records
from mvlib.corpus.cells import COUNT, as_counts
from mvlib.corpus.columns import Columns
from mvlib.corpus.gather import Gathered, merge_pieces, scatter, stack
from mvlib.corpus.ledger import Ledger, Rejection
from mvlib.corpus.records import first_name
from mvlib.corpus.tags import TAG_LIST, settle_spaces
from mvlib.engine import Shards
from mvlib.errors import MvlibError

# With a scheme, with www., or with a dotted host before a slash: other ids match only exactly.
URL = re.compile(
    r"(?:(?:https?:|ftp:)?//|(?=www\.|[\w-]+(?:\.[\w-]+)+/))(?:www\.)?([^/?#]*)([^?#]*)([^#]*)",
    re.IGNORECASE,
)
MAX_USERS = 10**6  # of one tag on one page, where the tag is stored once for each


class Joined(NamedTuple):
    tags: pa.Table  # (id, tags) of pages
    rejected: list[Rejection]
    n_listed: int  # distinct addresses in the tag files
    n_matched: int


def url_key(url: str) -> str:
    """The same for URLs that differ in scheme, www., host case, fragment or trailing slash."""
    parts = URL.match(url)
    return parts[1].lower() + parts[2].rstrip("/") + parts[3] if parts else url


def tag_rows(
    separator: str | None, batch: pa.RecordBatch, columns: Columns, ledger: Ledger
) -> pa.Table:
    """A batch of a tag file as (id, tags, user, count), where the id is the address's key."""
    cells = first_name(batch, columns.roles["count"]).fill_null("1")
    counts = as_counts(pc.if_else(pc.match_substring_regex(cells, f"^({COUNT})$"), cells, None))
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
    return pa.array(map(url_key, urls.to_pylist()), pa.string())


def _scatter_addresses(block: Gathered, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    if block.records is not None:
        for column in ("id", records.URL):
            pages = block.records.select(["id", records.URL]).filter(pc.field(column).is_valid())
            yield from scatter(
                pa.table({"id": _keys(pages[column]), "page": pages["id"]}), n_blocks
            )


def _join(pair: tuple[pa.Table | None, Gathered], tag_cells: Counter[str]) -> Joined:
    addresses, (rows, ledger) = pair
    pooled = {} if rows is None else _pool(rows, tag_cells)
    pairs = [] if addresses is None else zip(*addresses.to_pydict().values(), strict=True)
    matches = sorted({(key, page) for key, page in pairs if key in pooled})
    tags = {
        "id": pa.array([page for _, page in matches], pa.string()),
        "tags": pa.array([list(pooled[key].elements()) for key, _ in matches], TAG_LIST),
    }
    return Joined(pa.table(tags), ledger.rejected, len(pooled), len({key for key, _ in matches}))


def _pool(rows: pa.Table, tag_cells: Counter[str]) -> dict[str, Counter[str]]:
    """How many users gave each address each tag. A named user counts once."""
    lists = settle_spaces(rows["tags"], rows[records.SPACED], tag_cells)
    columns = (column.to_pylist() for column in (rows["id"], rows["user"], rows["count"], lists))
    pooled: dict[str, Counter[str]] = defaultdict(Counter)
    by_user: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key, user, count, tags in zip(*columns, strict=True):
        if tags and count and user:
            by_user[key, user] |= Counter(dict.fromkeys(tags, count))
        elif tags and count:
            pooled[key].update({tag: n * count for tag, n in Counter(tags).items()})
    for (key, _), tags in by_user.items():
        pooled[key].update(tags)
    return pooled


def _scatter_tags(joined: Joined, n_blocks: int) -> Iterator[tuple[int, pa.Table | Ledger]]:
    yield from scatter(joined.tags, n_blocks)
    yield 0, Ledger(rejected=joined.rejected)


def _add(pair: tuple[Gathered, Gathered]) -> Gathered:
    (pages, ledger), (joined, skipped) = pair
    if pages is None or joined is None:
        return Gathered(pages, ledger + skipped)
    by_page: dict[str, list[str]] = defaultdict(list)
    for page, tags in zip(*joined.to_pydict().values(), strict=True):
        by_page[page] += tags
    added = [sorted(by_page[page]) or None for page in pages["id"].to_pylist()]
    column = pa.array(added, TAG_LIST)
    return Gathered(pages.append_column(records.JOINED_TAGS, column), ledger + skipped)
