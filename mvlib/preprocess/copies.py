"""Copies: duplicates and near-duplicates, found by MinHash with locality-sensitive hashing.

Pages that agree in a band of their signatures meet in a bucket, where each is linked to a similar
page with a lower id. Links are then followed to the original. No text is shuffled.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers, hash_strings
from mvlib.preprocess.shingles import N_HASHES, signatures
from mvlib.preprocess.templates import Template, template_of
from mvlib.text.lexicon import ABSENT
from mvlib.utils.arrow import is_list, is_string, one_chunk
from mvlib.utils.jit import compiled, inlined
from mvlib.utils.ranking import ranks_among_equals

COPY_OF = "mvlib:copy of"  # a column with the original's id; null for an original
SHINGLE_WORDS = 3
MIN_SIMILARITY = 0.7  # Jaccard's, of two pages' shingles
MIN_WORDS = 15  # one word can change the sense of a shorter text, so its copies must have them all
# Pages with a similarity of 0.8 share a band with a chance of 96%, and at 0.9 of 99.8%.
N_BANDS, BAND_WIDTH = 6, 4
# A page is compared with this many of its bucket's first originals.
MAX_CANDIDATES = 32

# A sketch has four bits of each hash, so a sixteenth of unequal hashes agree by chance.
_SKETCH = pa.binary(N_HASHES // 2)
_MAX_DIFFERENCES = round(N_HASHES * (1 - MIN_SIMILARITY) * 15 / 16)
_ENTRIES = pa.schema(
    {"id": pa.string(), "block": pa.int32(), "bucket": pa.uint64(), "sketch": _SKETCH}
)
_LINKS = pa.schema(
    {"id": pa.string(), "block": pa.int32(), "original": pa.string(), "its_block": pa.int32()}
)


class _Round(NamedTuple):
    own: pa.Table  # the links from a block's pages
    followed: pa.Table  # the links to its pages, each moved on to that page's own original
    n_moved: int


def mark_copies(
    pages: Shards[pa.Table], columns: Sequence[str], templates: Sequence[Template], exact: bool
) -> Shards[pa.Table]:
    """Add the column COPY_OF. Copies have equal `columns`, and like or `exact` words."""
    n_blocks = len(pages)
    shared = columns, templates, 0 if exact else N_BANDS, n_blocks
    links = pages.numbered().regroup(_into_buckets, _link, n_blocks, *shared)
    rounds = links.regroup(_to_both_ends, _follow, n_blocks)
    while rounds.sum(lambda round: round.n_moved):  # each round halves the longest chain
        rounds = rounds.regroup(lambda round: _to_both_ends(round.followed), _follow, n_blocks)
    return pages.zip(rounds).map(_with_originals)


def _into_buckets(
    numbered: tuple[int, pa.Table],
    columns: Sequence[str],
    templates: Sequence[Template],
    n_bands: int,
    n_groups: int,
) -> Iterator[tuple[int, pa.Table]]:
    """Yield an entry for each band of each page that has words."""
    number, pages = numbered
    hashes, n_words = signatures(pages["text"], SHINGLE_WORDS)
    template = template_of(pages["text"], templates)
    hashes[template != ABSENT] = template[template != ABSENT, None]
    rows = np.flatnonzero(n_words)
    hashes, ids = hashes[rows], one_chunk(pages["id"].take(rows))

    # A last band spans all hashes, so that equal texts meet however crowded the others are.
    bands = [hashes[:, band * BAND_WIDTH :][:, :BAND_WIDTH] for band in range(n_bands)]
    keys = hash_integers(np.arange(N_HASHES))
    sums = np.column_stack([band @ keys[: band.shape[1]] for band in (*bands, hashes)])
    sums += keys[: n_bands + 1]  # so that no page meets itself
    is_entered = np.ones(sums.shape, bool)
    is_entered[n_words[rows] < MIN_WORDS, :-1] = False
    buckets = hash_integers(sums + _content_keys(pages, columns)[rows, None])[is_entered]
    owners = np.nonzero(is_entered)[0]

    bits = (hashes >> 4).astype(np.uint8)  # the highest bits of a minimum are mostly zeros
    sketches = bits[:, ::2] << 4 | bits[:, 1::2] & 15
    sketches = pa.Array.from_buffers(_SKETCH, len(rows), [None, pa.py_buffer(sketches)])
    for group, entries in group_rows(buckets, n_groups):
        own = owners[entries]
        cells = ids.take(own), np.full(len(own), number), buckets[entries], sketches.take(own)
        yield group, pa.table(list(cells), schema=_ENTRIES)


def _link(pieces: list[pa.Table]) -> pa.Table:
    """Link each page of each bucket to the first similar one before it, by id."""
    entries = pa.concat_tables([_ENTRIES.empty_table(), *pieces])
    buckets = entries["bucket"].to_numpy()
    ordered = np.sort(buckets)
    shared = pa.array(ordered[1:][ordered[1:] == ordered[:-1]])
    entries = entries.filter(pc.is_in(entries["bucket"], shared))
    entries = entries.sort_by([("bucket", "ascending"), ("id", "ascending")])
    sketches = one_chunk(entries["sketch"]).buffers()[1] or b""
    sketches = np.frombuffer(sketches, np.uint64)[: len(entries) * N_HASHES // 16]
    originals = _first_similar(entries["bucket"].to_numpy(), sketches.reshape(-1, N_HASHES // 16))
    copies, pages = np.flatnonzero(originals != ABSENT), entries.select(["id", "block"])
    ends = pages.take(copies).columns + pages.take(originals[copies]).columns
    return pa.table(ends, schema=_LINKS)


def _to_both_ends(links: pa.Table) -> Iterator[tuple[int, tuple[bool, pa.Table]]]:
    for is_own, end in (True, "block"), (False, "its_block"):
        blocks = links[end].to_numpy()
        for block, rows in group_rows(blocks.astype(np.uint64), blocks.max(initial=0) + 1):
            yield block, (is_own, links.take(rows))


def _follow(pieces: list[tuple[bool, pa.Table]]) -> _Round:
    own, incoming = (
        pa.concat_tables([_LINKS.empty_table(), *(t for is_own, t in pieces if is_own == wanted)])
        for wanted in (True, False)
    )
    own = own.sort_by("original")  # a look-up then finds a page's lowest original
    incoming = incoming.group_by(_LINKS.names, use_threads=False).aggregate([])
    onward = own.take(pc.index_in(incoming["original"], one_chunk(own["id"])))
    ends = [pc.coalesce(onward[name], incoming[name]) for name in ("original", "its_block")]
    followed = pa.table([incoming["id"], incoming["block"], *ends], schema=_LINKS)
    return _Round(own, followed, len(onward) - onward["id"].null_count)


def _with_originals(block: tuple[pa.Table, _Round]) -> pa.Table:
    pages, links = block[0], block[1].own
    places = pc.index_in(pages["id"], one_chunk(links["id"]))
    return pages.append_column(COPY_OF, links["original"].take(places))


def _content_keys(pages: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """Hash each row's cells in these columns, be they text, tags or vectors.

    New pages lack the column of a view that the fit found no use for.
    """
    keys = np.zeros(len(pages), np.uint64)
    for name in filter(pages.column_names.__contains__, columns):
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


@inlined
def _count_differences(sketches: np.ndarray, first: int, second: int) -> int:
    """Count the groups of four bits in which two sketches differ."""
    ones, count = np.uint64(0x1111111111111111), 0
    for column in range(sketches.shape[1]):
        bits = sketches[first, column] ^ sketches[second, column]
        bits |= bits >> np.uint64(2)
        bits = (bits | bits >> np.uint64(1)) & ones
        while bits:
            bits, count = bits & bits - np.uint64(1), count + 1
    return count


@compiled
def _first_similar(buckets: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    """Return for each entry an earlier one of its bucket that it is a copy of, or ABSENT."""
    originals = np.full(len(buckets), ABSENT)
    candidates, n_candidates = np.empty(MAX_CANDIDATES, np.int64), 0
    for entry in range(len(buckets)):
        if entry and buckets[entry] != buckets[entry - 1]:
            n_candidates = 0
        for candidate in candidates[:n_candidates]:
            if _count_differences(sketches, entry, candidate) <= _MAX_DIFFERENCES:
                originals[entry] = candidate
                break
        if originals[entry] == ABSENT and n_candidates < MAX_CANDIDATES:
            candidates[n_candidates], n_candidates = entry, n_candidates + 1
    return originals
