"""What page models learn from: each page once, and without its site's menus and footers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.arrow import is_list, is_string
from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers, hash_strings
from mvlib.engine.leaders import Leaders
from mvlib.ranking import ranks_among_equals

# A URL, or a path that starts with a host's name, as in a mirror.
HOST = r"^(?:[a-z][a-z0-9+.-]*://(?P<host>[^/?#]+)|(?P<folder>(?:[a-z0-9-]+\.)+[a-z]{2,})/)"
HTML_FILE = r"\.[sx]?html?(\.\w+)?$"
# A line is the site's once it is on √n of its n pages, within these bounds. A fixed 3 would take
# the whole of an article that a large site holds in a few versions.
PAGES_PER_SITE_LINE = 3, 20
# Lines on this share of a site's pages are its frame, however little a page adds to them.
SITE_WIDE = 0.5
# What must be left of a page: this share or, once only the frame is gone, a sentence.
ENOUGH_SHARE, ENOUGH_BYTES = 0.15, 60
# The model holds the most repeated lines. The rest are on too few of the pages to drive it.
MAX_SITE_LINES = 250_000
# Among fewer distinct pages, a copied one counts twice: words must recur to be terms at all.
FEW_PAGES = 50

_KEY = " key"


@dataclass(frozen=True)
class SiteLines:
    """Lines that repeat across a site's pages, as keys of (site, line)."""

    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    site_wide: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # some of those

    @classmethod
    def fit(cls, pages: Shards[pa.Table]) -> "SiteLines":
        if not pages.sum(lambda block: len(_on_sites(block))):
            return cls()
        # Copies of a page would make every one of its lines look like the site's.
        pages = _without_copies(pages, _on_sites, ["site", "text"], 1)
        groups = pages.regroup(_spread_lines, _most_repeated, len(pages), len(pages))
        lines = groups.sum(lambda leaders: leaders).rows
        totals = lines.filter(pc.equal(lines["id"], lines["site"]))
        sizes = totals["score"].take(pc.index_in(lines["site"], totals["site"])).fill_null(0)
        needed = np.clip(np.sqrt(sizes.to_numpy()), *PAGES_PER_SITE_LINE)
        keys, uses = lines["id"].to_numpy(), lines["score"].to_numpy()
        is_line = (uses >= needed) & ~np.isin(keys, totals["id"].to_numpy())
        is_wide = uses >= SITE_WIDE * sizes.to_numpy()
        return cls(np.sort(keys[is_line]), np.sort(keys[is_line & is_wide]))

    def strip(self, pages: pa.Table) -> pa.Table:
        """The pages without these lines, unless the lines are what a page is about.

        An article that a site holds in many versions repeats as a menu does. So a page gives up
        each kind of line only if enough of it is left.
        """
        if not len(self.keys):
            return pages
        lines, rows, keys = _lines(pages["text"], hash_strings(site_of(pages["id"])))
        texts = pages["text"].cast(pa.large_string())
        for repeated, enough_bytes in ((self.site_wide, ENOUGH_BYTES), (self.keys, np.inf)):
            own = np.flatnonzero(~_is_among(keys, repeated))
            starts = np.searchsorted(rows[own], np.arange(len(pages) + 1))
            newline = pa.scalar("\n", pa.large_string())
            left = pc.binary_join(pa.LargeListArray.from_arrays(starts, lines.take(own)), newline)
            before, after = (pc.binary_length(each).to_numpy() for each in (texts, left))
            is_enough = after >= np.minimum(ENOUGH_SHARE * before, enough_bytes)
            texts = pc.if_else(
                pc.and_(is_enough, pc.match_substring_regex(left, r"\pL")), left, texts
            )
        return pages.set_column(pages.column_names.index("text"), "text", texts)


class Distinct(NamedTuple):
    """The pages to fit to. They are the very shards that were given, if nothing was left out."""

    pages: Shards[pa.Table]
    site_lines: SiteLines
    n_copies: int

    @property
    def metrics(self) -> dict[str, int]:
        return {"site_lines": len(self.site_lines.keys), "copies": self.n_copies}


def distinct_pages(pages: Shards[pa.Table], columns: Sequence[str] = ()) -> Distinct:
    """Strip the site lines, then drop each page that equals one with a lower id.

    `columns` are what the model reads besides the text. A page that differs there, as one title
    does under other tags, tells the model something new and is no copy.
    """
    site_lines, n_pages = SiteLines.fit(pages), pages.sum(len)
    without_copies = partial(_without_copies, pages, site_lines.strip, ["text", *columns])
    kept = without_copies(1)
    if (n_kept := kept.sum(len)) < min(FEW_PAGES, n_pages):
        kept = without_copies(2)
        n_kept = kept.sum(len)
    untouched = n_kept == n_pages and not len(site_lines.keys)
    return Distinct(pages if untouched else kept, site_lines, n_pages - n_kept)


def site_of(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each id's host. HTML files without one are a single site; a table's records have none."""
    ids = pc.utf8_lower(ids.cast(pa.string()))
    hosts = pc.binary_join_element_wise(*pc.extract_regex(ids, HOST).flatten(), "")
    files = pc.if_else(pc.match_substring_regex(ids, HTML_FILE), "/", None)
    return pc.coalesce(pc.replace_substring_regex(hosts, r"^www\.", ""), files)


def _is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)


def _on_sites(pages: pa.Table) -> pa.Table:
    sites = site_of(pages["id"])
    return pages.select(["id", "text"]).append_column("site", sites).filter(sites.is_valid())


def _lines(texts: pa.ChunkedArray, sites: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Every line, the row that it is from, and its key."""
    split = pc.split_pattern(texts.cast(pa.large_string()).combine_chunks(), "\n")
    lines, rows = split.flatten(), split.value_parent_indices().to_numpy()
    trimmed = pc.utf8_trim_whitespace(lines)
    keys = hash_integers(hash_strings(trimmed) + hash_integers(sites)[rows])
    return lines, rows, np.where(pc.binary_length(trimmed).to_numpy(), keys, sites[rows])


def _spread_lines(pages: pa.Table, n_groups: int) -> Iterator[tuple[int, pa.Table]]:
    """Pages per line. All are given a blank one, whose key is the site's: it counts its pages."""
    sites = hash_strings(pages["site"])
    _, rows, keys = _lines(pages["text"], sites)
    rows, keys = np.append(rows, np.arange(len(pages))), np.append(keys, sites)
    uses = pa.table({"id": keys, "site": sites[rows], "row": rows})
    counts = uses.group_by(["id", "site"], use_threads=False).aggregate([("row", "count_distinct")])
    counts = counts.rename_columns({"row_count_distinct": "score"})
    for group, members in group_rows(counts["id"].to_numpy(), n_groups):
        yield group, counts.take(members)


def _most_repeated(pieces: list[pa.Table]) -> Leaders:
    empty = pa.schema({"id": pa.uint64(), "site": pa.uint64(), "score": pa.int64()}).empty_table()
    lines = pa.concat_tables(pieces or [empty]).group_by(["id", "site"], use_threads=False)
    counts = lines.aggregate([("score", "sum")]).rename_columns({"score_sum": "score"})
    counts = counts.filter(pc.greater_equal(counts["score"], min(PAGES_PER_SITE_LINE)))
    return Leaders(counts.append_column("group", [np.zeros(len(counts), np.int8)]), MAX_SITE_LINES)


def _without_copies(
    pages: Shards[pa.Table], prepare: Callable[[pa.Table], pa.Table], columns: list[str], limit: int
) -> Shards[pa.Table]:
    """Of prepared pages that are equal in `columns`, the first `limit` by id. One shuffle."""
    n_groups = len(pages)

    def spread(numbered: tuple[int, pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        number, block = numbered[0], prepare(numbered[1])
        block = _first_copies(block.append_column(_KEY, [_content_keys(block, columns)]), limit)
        yield number, block.take(np.zeros(0, int))  # so that no group is left without a schema
        for group, members in group_rows(block[_KEY].to_numpy(), n_groups):
            yield group, block.take(members)

    def merge(pieces: list[pa.Table]) -> pa.Table:
        return _first_copies(pa.concat_tables(pieces), limit).drop_columns(_KEY)

    return pages.numbered().regroup(spread, merge, n_groups)


def _first_copies(pages: pa.Table, limit: int) -> pa.Table:
    by_id = pc.sort_indices(pages["id"]).to_numpy()
    keys = pages[_KEY].to_numpy()[by_id]
    order = np.argsort(keys, kind="stable")
    rank = ranks_among_equals(keys[order])
    return pages.take(by_id[np.sort(order[rank < limit])])


def _content_keys(pages: pa.Table, columns: list[str]) -> np.ndarray:
    """Equal for rows that are equal in the columns, be they of text, tags or vectors."""
    keys = np.zeros(len(pages), np.uint64)
    for name in columns:
        keys = hash_integers(keys + _cell_keys(pages[name].combine_chunks()))
    return keys


def _cell_keys(cells: pa.Array) -> np.ndarray:
    if is_list(cells.type):
        lists = cells.cast(pa.large_list(cells.type.value_type))
        rows = lists.value_parent_indices().to_numpy()
        places = ranks_among_equals(rows)
        keys = np.zeros(len(cells), np.uint64)
        np.add.at(keys, rows, hash_integers(_cell_keys(lists.flatten()) + hash_integers(places)))
        return keys
    if is_string(cells.type):
        return hash_strings(cells)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return cells.to_numpy(zero_copy_only=False).astype(float).view(np.uint64)
    return np.zeros(len(cells), np.uint64)  # no view reads such a column, and fitting says so
