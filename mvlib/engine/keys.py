"""Row keys: 64-bit hashes of ids, which determine blocks, samples and mini-batches.

These depend on a row's key and the seed alone, never on where Spark happened to put the row.
"""

import math
import zlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mvlib.utils.arrow import string_buffers
from mvlib.utils.jit import compiled

SMALL_BLOCK_BYTES = 2**18
LARGE_BLOCK_BYTES = 2**26


def hash_strings(strings: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return a uint64 key for each string."""
    return _scramble(_fnv1a(*string_buffers(strings)))


def hash_integers(integers: np.ndarray) -> np.ndarray:
    """Return a uint64 key for each integer, such as the row numbers of a matrix."""
    return _scramble(integers.astype(np.uint64))


def draw(keys: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """Return a uniform number in [0, 1) per key. Draws for different purposes are independent."""
    salt = np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(1, np.uint64)
    return (_scramble(keys ^ salt) >> np.uint64(11)) / 2.0**53


def count_blocks(n_bytes: int) -> int:
    """Return the number of blocks for this much data: a power of two, the same on any engine.

    More blocks feed more cores, but each returns a model-sized result. So their number and size
    grow together until the size reaches its limit.
    """
    wanted = max(2, math.sqrt(n_bytes / SMALL_BLOCK_BYTES), 1.5 * n_bytes / LARGE_BLOCK_BYTES)
    return 2 ** round(math.log2(wanted))


def group_rows(keys: np.ndarray, n_groups: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (group, its row numbers in order) for each group that the keys fall in."""
    groups = (keys % np.uint64(n_groups)).astype(np.min_scalar_type(n_groups))
    rows = np.argsort(groups, kind="stable")
    ends = np.cumsum(np.bincount(groups, minlength=n_groups))
    for group, members in enumerate(np.split(rows, ends[:-1])):
        if len(members):
            yield group, members


def _scramble(values: np.ndarray) -> np.ndarray:
    """Mix integers with SplitMix64, so that every input bit affects every output bit."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


@compiled
def _fnv1a(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        hashes[row] = state
    return hashes
