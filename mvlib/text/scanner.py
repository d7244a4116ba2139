"""The tokeniser, which works on Arrow's bytes.

A token is a run of letters, marks and digits, with inner apostrophes. Two tokens are joined if
nothing but spaces, tabs and hyphens lies between them.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.text.lexicon import Spans
from mvlib.text.unicode import simplify
from mvlib.utils.arrow import string_buffers
from mvlib.utils.instructions import MASK_BYTES, lowest_bit, mask_between
from mvlib.utils.jit import compiled, inlined

# Scratch arrays for this much text stay in the processor's cache.
CHUNK_BYTES = 2**18

_APOSTROPHE = ord("'")
_ONE, _LAST = np.uint64(1), np.uint64(MASK_BYTES - 1)


class Tokens(NamedTuple):
    """The tokens of some consecutive texts."""

    spans: Spans
    joined: np.ndarray  # (n_tokens,) whether a token makes a bigram with the one before it
    text_starts: np.ndarray  # (n_texts + 1,) each text's first token

    def count_by_text(self, is_counted: np.ndarray) -> np.ndarray:
        return np.diff(np.flatnonzero(is_counted).searchsorted(self.text_starts))


def scan(texts: pa.Array | pa.ChunkedArray) -> Iterator[Tokens]:
    """Tokenise the texts, a few at a time and in order."""
    data, offsets = string_buffers(texts)
    cuts = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], CHUNK_BYTES))
    for first, last in pairwise(sorted({0, *cuts.tolist(), len(texts)})):
        simple, text_starts = simplify(data, offsets[first : last + 1])
        starts, ends, joined = _find_tokens(simple, text_starts[-1])
        yield Tokens(Spans(simple, starts, ends), joined, starts.searchsorted(text_starts))


@compiled
def _find_tokens(data: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Return the tokens' (starts, ends, joined) in simplified text, using a mask bit per byte."""
    starts, ends = np.empty(size // 2, np.int64), np.empty(size // 2, np.int64)
    joined = np.empty(size // 2, np.bool_)
    n_starts = n_ends = was_inside = carry = np.uint64(0)
    for at in range(1, size, MASK_BYTES):
        inner = mask_between(data, at, _APOSTROPHE, _APOSTROPHE)
        inner &= _letters(data, at - 1) & _letters(data, at + 1)
        inside = _letters(data, at) | inner
        follows = inside << _ONE | was_inside
        opening, closing, was_inside = inside & ~follows, follows & ~inside, inside >> _LAST
        # Adding a token's end to the run of gaps behind it carries a bit to the byte after them.
        gaps = _gaps(data, at)
        reached = gaps + (closing & gaps) + carry
        carry = (gaps & (closing | ~reached)) >> _LAST
        while opening:
            place = lowest_bit(opening)
            starts[n_starts], joined[n_starts] = at + place, reached >> np.uint64(place) & _ONE
            n_starts += _ONE
            opening &= opening - _ONE
        while closing:
            ends[n_ends] = at + lowest_bit(closing)
            n_ends += _ONE
            closing &= closing - _ONE
    return starts[:n_starts], ends[:n_starts], joined[:n_starts]


@inlined
def _letters(data: np.ndarray, at: int) -> np.uint64:
    """Return the bit mask of a to z, 0 to 9, and all bytes beyond ASCII."""
    in_ascii = mask_between(data, at, 97, 122) | mask_between(data, at, 48, 57)
    return in_ascii | mask_between(data, at, 128, 255)


@inlined
def _gaps(data: np.ndarray, at: int) -> np.uint64:
    """Return the bit mask of spaces, tabs and hyphens."""
    blanks = mask_between(data, at, 32, 32) | mask_between(data, at, 9, 9)
    return blanks | mask_between(data, at, 45, 45)
