"""Exact numbering of byte strings: an open-addressed table that compares bytes, not hashes."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba import types
from numba.extending import intrinsic

from mvlib.jit import compiled
from mvlib.strings import string_buffers, strings_from

# Strings are read sixteen bytes at a time, so their buffer needs this many spare at its end.
PADDING = 16
ABSENT = -1

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([2 ** (8 * n) - 1 for n in range(9)], np.uint64)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


class Spans(NamedTuple):
    """String i is data[starts[i]:ends[i]]."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, strings: pa.Array | pa.ChunkedArray) -> "Spans":
        data, offsets = string_buffers(strings)
        return cls(np.pad(data, (0, PADDING)), offsets[:-1].copy(), offsets[1:].copy())


class Lexicon:
    """Numbers non-empty strings from 0, in the order in which they are first added."""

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
        """Each string's number; new strings get the next ones."""
        self._reserve(len(spans.starts), len(spans.data))
        numbers, self._size = self._number(spans, True)
        return numbers

    def find(self, spans: Spans) -> np.ndarray:
        """Each string's number, or ABSENT. Safe to call from several threads."""
        return self._number(spans, False)[0]

    def strings(self) -> pa.Array:
        offsets = self._offsets[: self._size + 1].copy()
        return strings_from(self._data[: offsets[-1]].copy(), offsets)

    def _number(self, spans: Spans, add: bool) -> tuple[np.ndarray, int]:
        return _number(*spans, self._slots, self._data, self._offsets, self._size, add)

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
    """The array, extended with zeros to at least `length`. Repeated growth costs linear time."""
    return array if len(array) >= length else np.pad(array, (0, max(length, len(array))))


def _load_bytes(typing_context: Any, data: Any, position: Any, count: Any) -> Any:
    """Up to eight bytes from data[position:], as one integer. numba has no unaligned load."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer_type = context.get_value_type(types.uint64).as_pointer()
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer_type)
        mask = context.compile_internal(builder, _mask, types.uint64(types.int64), arguments[2:])
        return builder.and_(builder.load(address, align=1), mask)

    return types.uint64(data, types.int64, types.int64), generate


def _mask(count: int) -> np.uint64:
    return _LOW_BYTES[np.uint64(max(0, min(count, 8)))]


_load: Any = intrinsic(_load_bytes)


@compiled
def _number(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    known_data: np.ndarray,
    known_offsets: np.ndarray,
    n_known: int,
    add: bool,
) -> tuple[np.ndarray, int]:
    # Hashing comes first and apart, so that a wrong guess about one probe cannot stall it.
    keys = np.empty((len(starts), 3), np.uint64)
    last_slot = np.uint64(len(slots) - 1)
    for index in range(len(starts)):
        start, length = starts[index], ends[index] - starts[index]
        first, second = _load(data, start, length), _load(data, start + 8, length - 8)
        hashed = first * _GOLDEN ^ second
        if length > 16:
            for step in range(16, length, 8):
                piece = _load(data, start + step, length - step)
                hashed = (hashed ^ hashed >> _HALF) * _GOLDEN ^ piece
        keys[index, 0], keys[index, 1] = first, second
        keys[index, 2] = (hashed ^ hashed >> _HALF) * _GOLDEN >> _HALF & last_slot

    numbers = np.empty(len(starts), np.int32)
    for index in range(len(starts)):
        start, length = starts[index], ends[index] - starts[index]
        first, second, slot = keys[index, 0], keys[index, 1], keys[index, 2]
        number: Any = ABSENT
        while number == ABSENT and slots[slot, 2]:
            differs = (slots[slot, 0] ^ first) | (slots[slot, 1] ^ second)
            if not differs | (slots[slot, 2] >> _HALF ^ np.uint64(length)):
                number = np.int64(slots[slot, 2] & _LOW_HALF)
                step = 16
                while step < length and number != ABSENT:
                    known = _load(known_data, known_offsets[number] + step, length - step)
                    if known != _load(data, start + step, length - step):
                        number = ABSENT
                    step += 8
            slot = (slot + np.uint64(1)) & last_slot

        if add and number == ABSENT:
            number = n_known
            n_known += 1
            slots[slot, 0], slots[slot, 1], slots[slot, 2] = first, second, length << 32 | number
            known_offsets[n_known] = known_offsets[number] + length
            for step in range(length):
                known_data[known_offsets[number] + step] = data[start + step]
        numbers[index] = number
    return numbers, n_known
