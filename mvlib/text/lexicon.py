"""Exact numbering of byte strings: an open-addressed table that compares bytes, not hashes."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.utils.arrow import string_buffers
from mvlib.utils.instructions import load_word, prefetch
from mvlib.utils.jit import compiled, inlined

# Strings are read sixteen bytes at a time, so their buffer needs this many spare at its end.
PADDING = 16
ABSENT = -1
# How many look-ups ahead a table's slot is fetched, so that memory's delays overlap.
LOOK_AHEAD = 24

_SLOT_BYTES = 16  # a slot holds this many of a string's first bytes
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([2 ** (8 * n) - 1 for n in range(9)], np.uint64)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


class Spans(NamedTuple):
    """Strings in one buffer of bytes. String i is data[starts[i]:ends[i]]."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, strings: pa.Array | pa.ChunkedArray) -> "Spans":
        data, offsets = string_buffers(strings)
        return cls(np.pad(data, (0, PADDING)), offsets[:-1].copy(), offsets[1:].copy())


class Lexicon:
    """A table that numbers non-empty strings from 0, in the order in which they are first added."""

    def __init__(self, strings: pa.Array | pa.ChunkedArray | None = None) -> None:
        self._size = 0
        self._data = np.zeros(PADDING, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        # A slot is (first eight bytes, next eight, length << 32 | number). Most words fit in one.
        self._slots = np.zeros((1, 3), np.uint64)
        if strings is not None:
            self.add(Spans.of(strings))

    def __len__(self) -> int:
        return self._size

    def add(self, spans: Spans) -> np.ndarray:
        """Return each string's number, giving new strings the next ones."""
        self._reserve(len(spans.starts), len(spans.data))
        numbers, self._size = self._number(spans, True)
        return numbers

    def find(self, spans: Spans) -> np.ndarray:
        """Return each string's number, or ABSENT. This is safe to call from several threads."""
        return self._number(spans, False)[0]

    def strings(self) -> pa.Array:
        offsets = self._offsets[: self._size + 1].copy()
        buffers = pa.py_buffer(offsets), pa.py_buffer(self._data[: offsets[-1]].copy())
        return pa.LargeStringArray.from_buffers(self._size, *buffers)

    def _number(self, spans: Spans, add: bool) -> tuple[np.ndarray, int]:
        keys = _keys_of(*spans, len(self._slots))
        numbers, unsettled = _check_homes(keys, self._slots, add)
        known = self._slots, self._data, self._offsets, self._size
        return numbers, _probe(spans.data, spans.starts, keys, unsettled, numbers, *known, add)

    def _reserve(self, n_strings: int, n_bytes: int) -> None:
        self._data = with_room(self._data, self._offsets[self._size] + n_bytes + PADDING)
        self._offsets = with_room(self._offsets, self._size + n_strings + 1)
        n_slots = 2 * (self._size + n_strings)
        if n_slots > len(self._slots):
            known = Spans.of(self.strings())
            # Few collisions matter most while the table fits in the cache.
            self._slots = np.zeros((2 ** max(n_slots, 2**15).bit_length(), 3), np.uint64)
            self._size = 0
            _, self._size = self._number(known, True)


def with_room(array: np.ndarray, length: int) -> np.ndarray:
    """Pad the array with zeros to at least `length`. Repeated growth costs linear time."""
    return array if len(array) >= length else np.pad(array, (0, max(length, len(array))))


@inlined
def _load(data: np.ndarray, position: int, count: int) -> np.uint64:
    """Load up to eight bytes from data[position:] as one integer."""
    return load_word(data, position) & _LOW_BYTES[np.uint64(max(0, min(count, 8)))]


@compiled
def _keys_of(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, n_slots: int) -> np.ndarray:
    """Return (4, n_strings): each string's first eight bytes, next eight, length and home slot."""
    keys = np.empty((4, len(starts)), np.uint64)
    for index in range(len(starts)):
        start, length = starts[index], ends[index] - starts[index]
        first, second = _load(data, start, length), _load(data, start + 8, length - 8)
        hashed = first * _GOLDEN ^ second
        if length > _SLOT_BYTES:
            for step in range(_SLOT_BYTES, length, 8):
                piece = _load(data, start + step, length - step)
                hashed = (hashed ^ hashed >> _HALF) * _GOLDEN ^ piece
        keys[0, index], keys[1, index], keys[2, index] = first, second, length
        keys[3, index] = (hashed ^ hashed >> _HALF) * _GOLDEN >> _HALF & np.uint64(n_slots - 1)
    return keys


@compiled
def _check_homes(keys: np.ndarray, slots: np.ndarray, add: bool) -> tuple[np.ndarray, np.ndarray]:
    """Look each string up in its home slot. Return the numbers, and the few left for `_probe`.

    Whether a word is known cannot be predicted, so this loop has no branches.
    """
    firsts, seconds, lengths, homes = keys[0], keys[1], keys[2], keys[3]
    numbers, unsettled = np.empty(len(homes), np.int32), np.empty(len(homes), np.uint32)
    n_unsettled = np.uint64(0)
    for index in range(len(homes)):
        ahead = 3 * np.int64(homes[np.uint64(min(index + LOOK_AHEAD, len(homes) - 1))])
        prefetch(slots, ahead)
        prefetch(slots, ahead + 2)
        home, length = homes[index], lengths[index]
        is_found = _holds(slots, home, firsts[index], seconds[index], length)
        is_found &= (length <= np.uint64(_SLOT_BYTES)) & (length != 0)
        numbers[index] = np.int64(slots[home, 2] & _LOW_HALF) | (is_found - 1)
        unsettled[n_unsettled] = index
        n_unsettled += np.uint64(~is_found & (add | (slots[home, 2] != 0)))
    return numbers, unsettled[:n_unsettled]


@compiled
def _probe(
    data: np.ndarray,
    starts: np.ndarray,
    keys: np.ndarray,
    unsettled: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    known_data: np.ndarray,
    known_offsets: np.ndarray,
    n_known: int,
    add: bool,
) -> int:
    """Fill in the unsettled `numbers` by linear probing, and return how many strings are known."""
    for index in unsettled:
        start, length = starts[index], np.int64(keys[2, index])
        first, second, slot = keys[0, index], keys[1, index], keys[3, index]
        number: Any = ABSENT
        while number == ABSENT and slots[slot, 2]:
            if _holds(slots, slot, first, second, keys[2, index]):
                number = np.int64(slots[slot, 2] & _LOW_HALF)
                step = _SLOT_BYTES
                while step < length and number != ABSENT:
                    known = _load(known_data, known_offsets[number] + step, length - step)
                    if known != _load(data, start + step, length - step):
                        number = ABSENT
                    step += 8
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)

        if add and number == ABSENT:
            number = n_known
            n_known += 1
            slots[slot, 0], slots[slot, 1], slots[slot, 2] = first, second, length << 32 | number
            known_offsets[n_known] = known_offsets[number] + length
            for step in range(length):
                known_data[known_offsets[number] + step] = data[start + step]
        numbers[index] = number
    return n_known


@inlined
def _holds(slots: np.ndarray, slot: Any, first: Any, second: Any, length: Any) -> bool:
    """Return whether a slot's string has that length, and starts with those bytes."""
    differs = (slots[slot, 0] ^ first) | (slots[slot, 1] ^ second)
    return (differs | (slots[slot, 2] >> _HALF ^ length)) == 0
