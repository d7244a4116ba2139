"""Deduplication of rows that share an id, whatever the order of files or rows.

They are versions of one page if the user named the id column, if the id is a crawled or bookmarked
URL, or if crawl times show a recrawl. Otherwise each text is a page, under an id of its own.
"""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine.keys import hash_strings
from mvlib.sources.cells import aggregated, as_text
from mvlib.sources.read_stats import CONFLICT, COPY, EARLIER, ReadStats
from mvlib.sources.records import CAPTURED, IS_DOCUMENT, POSITION, SOURCE, SPACED, URL, USER
from mvlib.sources.tag_cells import exploded, pooled_lists
from mvlib.utils.arrow import map_distinct

# A scraper stamps the rows of one page, such as its reviews, within moments of each other.
MIN_RECRAWL_SECONDS = 60
MAX_EPOCH_SECONDS = 10**11  # a larger number counts thousandths of a second, or less
TEXT_SUFFIX = r"(#[0-9a-f]{16})+$"


def resolve_repeats(is_id_named: bool, records: pa.Table, stats: ReadStats) -> pa.Table:
    """Sort the records by id, and keep each id's latest capture, then its longest text."""
    order = pc.sort_indices(records["id"]).to_numpy()
    is_last = _is_last(records["id"].take(order))
    if is_last.all():
        return records.take(order)
    is_alone = is_last & np.r_[True, is_last[:-1]]
    rows = records.take(order[~is_alone])
    times = map_distinct(_capture_time, rows[CAPTURED], pa.float64()).fill_null(-np.inf).to_numpy()
    if not is_id_named:
        rows = _with_own_ids(rows, times, stats)
    unique = _dedupe(rows, times, is_id_named, stats)
    return pa.concat_tables([records.take(order[is_alone]), unique]).sort_by("id")


def ids_by_text(ids: pa.Array | pa.ChunkedArray, digests: np.ndarray) -> pa.Array:
    """Append to each id the hash of its row's text, as a fragment, so that a URL stays a link."""
    digits = np.frombuffer(digests.astype(">u8").tobytes().hex().encode(), "S16")
    return pc.binary_join_element_wise(ids, pa.array(digits).cast(pa.string()), "#")


def shared_ids(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Undo `ids_by_text`, where it may have been applied."""
    return pc.replace_substring_regex(ids, TEXT_SUFFIX, "")


def _is_last(ids: pa.ChunkedArray) -> np.ndarray:
    return np.r_[pc.not_equal(ids[1:], ids[:-1]).to_numpy(), True][: len(ids)]


def _with_own_ids(rows: pa.Table, times: np.ndarray, stats: ReadStats) -> pa.Table:
    """Give an id of its own to each text that shares a guessed one. The rows are sorted by id."""
    is_last = _is_last(rows["id"])
    groups, digests = np.cumsum(is_last) - is_last, hash_strings(rows["text"])
    order = np.lexsort((digests, times, groups))
    before, after = order[:-1], order[1:]
    urls, is_document = hash_strings(rows[URL]), np.asarray(rows[IS_DOCUMENT])
    is_change = (groups[before] == groups[after]) & (digests[before] != digests[after])
    earlier, later = times[before], times[after]
    is_later = np.isfinite(earlier) & (earlier + MIN_RECRAWL_SECONDS <= later)
    is_recrawl = is_later & (urls[before] == urls[after])
    is_clash = is_change & ~is_recrawl & ~(is_document[before] & is_document[after])
    clashes = np.isin(groups, groups[after[is_clash]])
    ids = pc.if_else(clashes, ids_by_text(rows["id"], digests), rows["id"])
    stats.n_renamed += len(ids.filter(clashes).unique())
    return rows.set_column(rows.column_names.index("id"), "id", ids)


def _dedupe(rows: pa.Table, times: np.ndarray, is_id_named: bool, stats: ReadStats) -> pa.Table:
    """Return each id's best row, with the tags of all its rows and the labels of its copies."""
    order = _rank_rows(rows, times)
    is_best = _is_last(rows["id"].take(order))
    pages = np.empty(len(rows), int)  # each row's place in the result
    pages[order] = np.cumsum(is_best) - is_best
    winners, losers = order[is_best], order[~is_best]
    # A crawl revisits pages by design. Dated rows may share a named id by chance.
    may_be_revisit = np.asarray(rows[IS_DOCUMENT]) | (not is_id_named)
    is_latest = times == times[winners][pages]
    is_revisit = may_be_revisit & ~is_latest
    _count_dropped(rows, losers, winners[pages[losers]], is_revisit[losers], stats)
    uses = _latest_tags(rows, times, pages)
    # The most that any one row gives, so that a mere copy adds nothing.
    tags = pooled_lists(aggregated(uses, ["row", "user", "tag"], "max"), len(winners))
    givers = uses["place"].to_numpy()
    spaced = np.bincount(pages[givers], np.asarray(rows[SPACED])[givers], len(winners)) > 0
    is_copy = np.asarray(pc.equal(rows["text"], rows["text"].take(winners[pages]))) & is_latest
    givers, labels = exploded(rows["labels"])
    uses = pa.table({"row": pages[givers], "tag": labels, "count": np.ones(len(labels), int)})
    labels = aggregated(uses.filter(is_copy[givers]), ["row", "tag"], "max")
    best, place = rows.take(winners), rows.column_names.index
    best = best.set_column(place("labels"), "labels", pooled_lists(labels, len(winners)))
    return best.set_column(place("tags"), "tags", tags).set_column(place(SPACED), SPACED, [spaced])


def _rank_rows(rows: pa.Table, times: np.ndarray) -> np.ndarray:
    """Return the order by id, with the best row last. Ties go to the fuller row, then by value."""
    names = sorted(set(rows.column_names) - {"id", "text", SOURCE, POSITION})
    rest = [as_text(rows[name].combine_chunks()) for name in names]
    n_filled = sum(np.asarray(cells.is_valid()) for cells in rest)
    criteria = [rows["id"], times, pc.utf8_length(rows["text"]), rows["text"], n_filled, *rest]
    keys = pa.table({str(place): values for place, values in enumerate(criteria)})
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()


def _count_dropped(
    rows: pa.Table, losers: np.ndarray, kept: np.ndarray, is_revisit: np.ndarray, stats: ReadStats
) -> None:
    """Count the dropped rows that repeat the text of their `kept` row, and list the others."""
    is_copy = np.asarray(pc.equal(rows["text"].take(losers), rows["text"].take(kept)))
    stats.set_aside += Counter({COPY: int(is_copy.sum())})
    lost = rows.select([SOURCE, POSITION, "id"]).take(losers[~is_copy]).to_pydict().values()
    for source, position, id, was_revisited in zip(*lost, is_revisit[~is_copy], strict=True):
        stats.reject(source, position, EARLIER if was_revisited else CONFLICT, id)


def _capture_time(captured: str) -> float:
    """Return a capture time in seconds, or -inf if it is invalid or ambiguous, like 01/02/2024."""
    try:
        if captured.replace(".", "", 1).isdecimal():
            seconds = float(captured[:30])
            while seconds > MAX_EPOCH_SECONDS:
                seconds /= 1000
            return seconds
        time = datetime.fromisoformat(captured)
    except ValueError:
        return -np.inf
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _latest_tags(rows: pa.Table, times: np.ndarray, pages: np.ndarray) -> pa.Table:
    """Count each user's latest tags on each page, by the `place` of the row that gives them."""
    users = rows[USER].combine_chunks().dictionary_encode("encode").indices.to_numpy()
    places, tags = exploded(rows["tags"])
    bookmarks = np.unique(pages * len(rows) + users, return_inverse=True)[1][places]
    latest = np.full(len(rows), -np.inf)
    np.maximum.at(latest, bookmarks, times[places])
    uses = {"row": pages[places], "user": users[places], "tag": tags, "place": places}
    current = pa.table(uses | {"count": np.ones(len(tags), int)})
    current = current.filter(times[places] == latest[bookmarks])
    return aggregated(current, list(uses), "sum")
