"""Boilerplate: the menus and footers of a site's pages, and the notices that many sites share."""

from collections.abc import Iterator
from dataclasses import field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers, hash_strings
from mvlib.sources.records import URL
from mvlib.utils.arrow import one_chunk, with_column
from mvlib.utils.packing import stored
from mvlib.utils.ranking import TopK, indices_in, ranks_among_equals

# A URL, or a path that starts with a host's name, as in a mirror.
HOST = r"^(?:[a-z][a-z0-9+.-]*://(?P<host>[^/?#]+)|(?P<folder>(?:[a-z0-9-]+\.)+[a-z]{2,})/)"
HTML_FILE = r"\.[sx]?html?(\.\w+)?$"
# A line is the site's once it is on √n of its n pages, within these bounds. A fixed 3 would take
# the whole of an article that a large site holds in a few versions.
PAGES_PER_SITE_LINE = 3, 20
# Lines on this share of a site's pages are its frame, however little a page adds to them.
SITE_WIDE = 0.5
# A line is a shared notice once this many sites have it, beside as many different articles.
SITES_PER_NOTICE = 5
# What must be left of a page: this share or, once only frame and notices are gone, a sentence.
ENOUGH_SHARE, ENOUGH_BYTES = 0.15, 60
# The model holds the most repeated lines of each kind. The rest are on too few pages to drive it.
MAX_LINES = 250_000

_SITE_LINE, _NOTICE = 0, 1
_BLANK = hash_strings(pa.array([""]))[0]
_USES = pa.schema(dict.fromkeys(["line", "site", "article"], pa.uint64()) | {"pages": pa.int64()})


def _no_keys() -> np.ndarray:
    return np.zeros(0, np.uint64)


@stored
class Boilerplate:
    """The step that removes repeated lines, which it knows by their sorted hashes."""

    counted_as: ClassVar = "pages_with_boilerplate"
    keys: np.ndarray = field(default_factory=_no_keys)  # of (site, line)
    site_wide: np.ndarray = field(default_factory=_no_keys)  # some of those
    notices: np.ndarray = field(default_factory=_no_keys)  # of lines alone

    @classmethod
    def fit(cls, pages: Shards[pa.Table]) -> "Boilerplate":
        if not pages.sum(lambda block: pc.count(sites_of(block)).as_py()):
            return cls()
        # Copies of a page would make every one of its lines look like the site's.
        pages = pages.regroup(_spread_pages, _distinct_pages, len(pages), len(pages))
        groups = pages.regroup(_spread_lines, _most_repeated, len(pages), len(pages))
        found = groups.sum(lambda top: top).rows
        lines, notices = (found.filter(pc.field("group") == kind) for kind in (_SITE_LINE, _NOTICE))
        totals = lines.filter(pc.equal(lines["id"], lines["site"]))
        sizes = totals["score"].take(pc.index_in(lines["site"], totals["site"])).fill_null(0)
        needed = np.clip(np.sqrt(sizes.to_numpy()), *PAGES_PER_SITE_LINE)
        keys, uses = lines["id"].to_numpy(), lines["score"].to_numpy()
        is_line = (uses >= needed) & ~np.isin(keys, totals["id"].to_numpy())
        is_wide = uses >= SITE_WIDE * sizes.to_numpy()
        return cls(*map(np.sort, (keys[is_line], keys[is_line & is_wide], notices["id"])))

    def __call__(self, pages: pa.Table) -> pa.Table:
        """Remove these lines from the pages, unless the lines are what a page is about.

        An article that a site holds in many versions repeats as a menu does. So a page gives up
        each kind of line only if enough of it is left.
        """
        if not len(self.keys) + len(self.notices):
            return pages
        lines, rows, hashes = _lines(pages["text"])
        keys = _site_keys(hashes, hash_strings(sites_of(pages))[rows])
        is_notice, texts = indices_in(hashes, self.notices) >= 0, pages["text"]
        for repeated, enough_bytes in ((self.site_wide, ENOUGH_BYTES), (self.keys, np.inf)):
            is_own = (indices_in(keys, repeated) < 0) & ~is_notice
            left = join_lines(lines, rows, is_own, len(pages))
            before, after = (pc.binary_length(each).to_numpy() for each in (texts, left))
            is_enough = after >= np.minimum(ENOUGH_SHARE * before, enough_bytes)
            texts = pc.if_else(
                pc.and_(is_enough, pc.match_substring_regex(left, r"\pL")), left, texts
            )
        return with_column(pages, "text", texts)


def sites_of(pages: pa.Table) -> pa.ChunkedArray:
    """Return each page's site, from its id or else from its URL."""
    return pc.coalesce(site_of(pages["id"]), site_of(pages[URL]))


def site_of(addresses: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return each address's host. HTML files without one are one site; other ids have none."""
    addresses = pc.utf8_lower(addresses.cast(pa.string()))
    hosts = pc.binary_join_element_wise(*pc.extract_regex(addresses, HOST).flatten(), "")
    files = pc.if_else(pc.match_substring_regex(addresses, HTML_FILE), "/", None)
    return pc.coalesce(pc.replace_substring_regex(hosts, r"^www\.", ""), files)


def split_lines(texts: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return every line, and the row that it is from."""
    split = pc.split_pattern(one_chunk(texts), "\n")
    return split.flatten(), split.value_parent_indices().to_numpy()


def join_lines(lines: pa.Array, rows: np.ndarray, is_kept: np.ndarray, n_texts: int) -> pa.Array:
    """Undo `split_lines`, with only some of the lines."""
    starts = np.searchsorted(rows[is_kept], np.arange(n_texts + 1))
    lists = pa.LargeListArray.from_arrays(starts, lines.filter(is_kept))
    return pc.binary_join(lists, pa.scalar("\n", pa.large_string()))


def _lines(texts: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return the `split_lines`, and their hashes."""
    lines, rows = split_lines(texts)
    return lines, rows, hash_strings(pc.utf8_trim_whitespace(lines))


def _site_keys(lines: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Combine the hashes of lines and of their sites. An empty line has the site's own."""
    return np.where(lines == _BLANK, sites, hash_integers(lines + hash_integers(sites)))


def _spread_pages(pages: pa.Table, n_groups: int) -> Iterator[tuple[int, pa.Table]]:
    """Reduce each page on a site to its lines' hashes, and send equal pages to one group.

    A page's `article` is a hash of its two longest lines, which all of its mirrors share.
    """
    sites = sites_of(pages)
    texts, sites = pages["text"].filter(sites.is_valid()), hash_strings(sites.drop_null())
    lines, rows, hashes = _lines(texts)
    by_length = np.lexsort((-pc.binary_length(lines).to_numpy(), rows))
    longest, articles = by_length[ranks_among_equals(rows) < 2], np.zeros(len(texts), np.uint64)
    np.add.at(articles, rows[longest], hashes[longest])
    lists = pa.LargeListArray.from_arrays(np.searchsorted(rows, np.arange(len(texts) + 1)), hashes)
    keys = _site_keys(hash_strings(texts), sites)
    reduced = pa.table({"key": keys, "site": sites, "article": articles, "lines": lists})
    for group, members in group_rows(keys, n_groups):
        yield group, reduced.take(members)


def _distinct_pages(pieces: list[pa.Table]) -> pa.Table | None:
    if not pieces:
        return None
    pages = pa.concat_tables(pieces)
    return pages.take(np.unique(pages["key"], return_index=True)[1])


def _spread_lines(pages: pa.Table | None, n_groups: int) -> Iterator[tuple[int, pa.Table]]:
    """Count each site's pages that have each line, and shuffle the counts by line.

    An empty line is added to every page, so that its count is the site's number of pages.
    """
    if not pages:
        return
    lists = one_chunk(pages["lines"])
    rows = np.append(lists.value_parent_indices(), np.arange(len(pages)))
    lines = np.append(lists.flatten(), np.full(len(pages), _BLANK))
    uses = pages.select(["site", "article"]).take(rows)
    uses = uses.append_column("line", [lines]).append_column("row", [rows])
    counts = _by(uses, ["line", "site"], article="min", row="count_distinct")
    counts = counts.rename_columns({"row": "pages"})
    lines, sites = counts["line"].to_numpy(), counts["site"].to_numpy()
    for group, members in group_rows(np.where(lines == _BLANK, sites, lines), n_groups):
        yield group, counts.take(members)


def _most_repeated(pieces: list[pa.Table]) -> TopK:
    """Rank a group's site lines by their pages, and its notices by their sites."""
    uses = pa.concat_tables(pieces or [_USES.empty_table()])
    uses = _by(uses, ["line", "site"], article="min", pages="sum")
    own = uses.filter(pc.field("pages") >= min(PAGES_PER_SITE_LINE))
    keys = _site_keys(own["line"].to_numpy(), own["site"].to_numpy())
    shared = _by(uses, ["line"], article="count_distinct")
    shared = shared.filter((pc.field("article") >= SITES_PER_NOTICE) & (pc.field("line") != _BLANK))
    kinds = np.repeat([_SITE_LINE, _NOTICE], [len(own), len(shared)])
    rows = {
        "id": np.append(keys, shared["line"]),
        "site": np.append(own["site"], shared["line"]),
        "score": np.append(own["pages"], shared["article"]),
    }
    return TopK(pa.table(rows | {"group": kinds}), MAX_LINES)


def _by(table: pa.Table, keys: list[str], **functions: str) -> pa.Table:
    """Aggregate columns by these keys, and keep their names."""
    grouped = table.group_by(keys, use_threads=False).aggregate(list(functions.items()))
    return grouped.rename_columns({f"{name}_{how}": name for name, how in functions.items()})
