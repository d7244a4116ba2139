"""The word rule, applied to Arrow's bytes.

A token is a run of letters, marks and digits, with inner apostrophes. Two tokens are joined if
nothing but spaces, tabs and hyphens lies between them.
"""

import string
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.jit import compiled
from mvlib.strings import string_buffers
from mvlib.text.lexicon import PADDING, Spans
from mvlib.text.unicode import simplify

# Scratch arrays for this much text stay in the processor's cache.
CHUNK_BYTES = 2**18

# What a byte does.
_GAP, _LETTER, _BREAK = 0, 1, 2
_APOSTROPHE = ord("'")
_KIND = np.full(256, _BREAK, np.int8)
_KIND[list(b" \t-")] = _GAP
_KIND[list((string.ascii_letters + string.digits).encode())] = _LETTER
_KIND[128:] = _LETTER
_POSITION = 2**32 - 1


class Tokens(NamedTuple):
    """The tokens of some consecutive texts."""

    spans: Spans
    joined: np.ndarray  # (n_tokens,) whether a token makes a bigram with the one before it
    text_starts: np.ndarray  # (n_texts + 1,) each text's first token


def scan(texts: pa.Array | pa.ChunkedArray) -> Iterator[Tokens]:
    """Tokenise the texts, a few at a time and in order."""
    data, offsets = string_buffers(texts)
    cuts = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], CHUNK_BYTES))
    for first, last in pairwise(sorted({0, *cuts.tolist(), len(texts)})):
        chunk = offsets[first : last + 1]
        simple = simplify(data[chunk[0] : chunk[-1]], chunk - chunk[0])
        lowered, starts, ends, joined, text_starts = _find_tokens(*simple)
        yield Tokens(Spans(lowered, starts, ends), joined, text_starts)


@compiled
def _find_tokens(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    lowered = np.zeros(len(data) + PADDING, np.uint8)
    for position in range(len(data)):
        byte = data[position]
        lowered[position] = byte + 32 if 65 <= byte <= 90 else byte

    # An edge is a token's start or end, with the number of breaks before it in the top half.
    # Words end unpredictably, so the loop always writes an edge and only then keeps it or not.
    edges = np.empty(len(data) + len(offsets) + 1, np.int64)
    text_starts = np.zeros(len(offsets), np.int64)
    n_edges = breaks = 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        inside = 0
        for position in range(start, end):
            byte = data[np.uint64(position)]
            kind = _KIND[byte]
            if byte == _APOSTROPHE and inside and position + 1 < end:
                kind = _LETTER if _KIND[data[position + 1]] == _LETTER else _BREAK
            edges[np.uint64(n_edges)] = position + breaks
            n_edges += inside ^ (kind & _LETTER)
            inside = kind & _LETTER
            breaks += (kind & _BREAK) << 31
        edges[n_edges] = end + breaks
        n_edges += inside
        breaks += 1 << 32
        text_starts[row + 1] = n_edges // 2

    starts = np.empty(n_edges // 2, np.int64)
    ends = np.empty(n_edges // 2, np.int64)
    joined = np.empty(n_edges // 2, np.bool_)
    breaks = -1
    for token in range(len(starts)):
        starts[token] = edges[2 * token] & _POSITION
        ends[token] = edges[2 * token + 1] & _POSITION
        joined[token] = edges[2 * token] >> 32 == breaks
        breaks = edges[2 * token] >> 32
    return lowered, starts, ends, joined, text_starts
