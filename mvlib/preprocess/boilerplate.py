"""Boilerplate: the menus and footers that repeat across a site's pages."""

from collections.abc import Iterator
from dataclasses import field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers, hash_strings
from mvlib.preprocess.duplicates import drop_duplicates
from mvlib.utils.packing import stored
from mvlib.utils.ranking import TopK, indices_in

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


@stored
class Boilerplate:
    """Lines that repeat across a site's pages, as keys of (site, line)."""

    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    site_wide: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # some of those

    @classmethod
    def fit(cls, pages: Shards[pa.Table]) -> "Boilerplate":
        if not pages.sum(lambda block: len(_on_sites(block))):
            return cls()
        # Copies of a page would make every one of its lines look like the site's.
        pages = drop_duplicates(pages, ["site", "text"], prepare=_on_sites)
        groups = pages.regroup(_spread_lines, _most_repeated, len(pages), len(pages))
        lines = groups.sum(lambda top: top).rows
        totals = lines.filter(pc.equal(lines["id"], lines["site"]))
        sizes = totals["score"].take(pc.index_in(lines["site"], totals["site"])).fill_null(0)
        needed = np.clip(np.sqrt(sizes.to_numpy()), *PAGES_PER_SITE_LINE)
        keys, uses = lines["id"].to_numpy(), lines["score"].to_numpy()
        is_line = (uses >= needed) & ~np.isin(keys, totals["id"].to_numpy())
        is_wide = uses >= SITE_WIDE * sizes.to_numpy()
        return cls(np.sort(keys[is_line]), np.sort(keys[is_line & is_wide]))

    @property
    def counts(self) -> dict[str, int]:
        return {"site_lines": len(self.keys)}

    @property
    def is_identity(self) -> bool:
        return not len(self.keys)

    def __call__(self, pages: pa.Table) -> pa.Table:
        """Remove these lines from the pages, unless the lines are what a page is about.

        An article that a site holds in many versions repeats as a menu does. So a page gives up
        each kind of line only if enough of it is left.
        """
        if self.is_identity:
            return pages
        lines, rows, keys = _lines(pages["text"], hash_strings(site_of(pages["id"])))
        texts = pages["text"].cast(pa.large_string())
        for repeated, enough_bytes in ((self.site_wide, ENOUGH_BYTES), (self.keys, np.inf)):
            own = np.flatnonzero(indices_in(keys, repeated) < 0)
            starts = np.searchsorted(rows[own], np.arange(len(pages) + 1))
            newline = pa.scalar("\n", pa.large_string())
            left = pc.binary_join(pa.LargeListArray.from_arrays(starts, lines.take(own)), newline)
            before, after = (pc.binary_length(each).to_numpy() for each in (texts, left))
            is_enough = after >= np.minimum(ENOUGH_SHARE * before, enough_bytes)
            texts = pc.if_else(
                pc.and_(is_enough, pc.match_substring_regex(left, r"\pL")), left, texts
            )
        return pages.set_column(pages.column_names.index("text"), "text", texts)


def site_of(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return each id's host. HTML files without one are one site; table rows have none."""
    ids = pc.utf8_lower(ids.cast(pa.string()))
    hosts = pc.binary_join_element_wise(*pc.extract_regex(ids, HOST).flatten(), "")
    files = pc.if_else(pc.match_substring_regex(ids, HTML_FILE), "/", None)
    return pc.coalesce(pc.replace_substring_regex(hosts, r"^www\.", ""), files)


def _on_sites(pages: pa.Table) -> pa.Table:
    sites = site_of(pages["id"])
    return pages.select(["id", "text"]).append_column("site", sites).filter(sites.is_valid())


def _lines(texts: pa.ChunkedArray, sites: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return every line, the row that it is from, and its key."""
    split = pc.split_pattern(texts.cast(pa.large_string()).combine_chunks(), "\n")
    lines, rows = split.flatten(), split.value_parent_indices().to_numpy()
    trimmed = pc.utf8_trim_whitespace(lines)
    keys = hash_integers(hash_strings(trimmed) + hash_integers(sites)[rows])
    return lines, rows, np.where(pc.binary_length(trimmed).to_numpy(), keys, sites[rows])


def _spread_lines(pages: pa.Table, n_groups: int) -> Iterator[tuple[int, pa.Table]]:
    """Count the pages that have each line, and shuffle the counts by line.

    An empty line is added to every page, so that its count is the site's number of pages.
    """
    sites = hash_strings(pages["site"])
    _, rows, keys = _lines(pages["text"], sites)
    rows, keys = np.append(rows, np.arange(len(pages))), np.append(keys, sites)
    uses = pa.table({"id": keys, "site": sites[rows], "row": rows})
    counts = uses.group_by(["id", "site"], use_threads=False).aggregate([("row", "count_distinct")])
    counts = counts.rename_columns({"row_count_distinct": "score"})
    for group, members in group_rows(counts["id"].to_numpy(), n_groups):
        yield group, counts.take(members)


def _most_repeated(pieces: list[pa.Table]) -> TopK:
    empty = pa.schema({"id": pa.uint64(), "site": pa.uint64(), "score": pa.int64()}).empty_table()
    lines = pa.concat_tables(pieces or [empty]).group_by(["id", "site"], use_threads=False)
    counts = lines.aggregate([("score", "sum")]).rename_columns({"score_sum": "score"})
    counts = counts.filter(pc.greater_equal(counts["score"], min(PAGES_PER_SITE_LINE)))
    return TopK(counts.append_column("group", [np.zeros(len(counts), np.int8)]), MAX_SITE_LINES)
