"""Exact numbering of byte strings: an open-addressed table that compares bytes, not hashes."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba import types
from numba.extending import intrinsic

from mvlib.jit import compiled, inlined
from mvlib.strings import string_buffers, strings_from

# Strings are read eight bytes at a time, so their buffer needs this many spare at its end.
PADDING = 8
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
        # A slot is (first eight bytes, length << 32 | number): enough to settle most words.
        self._slots = np.zeros((1, 2), np.uint64)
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
            self._slots = np.zeros((2 ** max(n_slots, 2**15).bit_length(), 2), np.uint64)
            self._size = 0
            _, self._size = self._number(known, True)


def with_room(array: np.ndarray, length: int) -> np.ndarray:
    """The array, extended with zeros to at least `length`. Repeated growth costs linear time."""
    return array if len(array) >= length else np.pad(array, (0, max(length, len(array))))


@intrinsic
def _load_eight(typing_context: Any, data: Any, position: Any) -> Any:
    """data[position:position + 8] as one integer; numba has no unaligned load of its own."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer_type = context.get_value_type(types.uint64).as_pointer()
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer_type)
        return builder.load(address, align=1)

    return types.uint64(data, types.int64), generate


@inlined
def _piece(data: np.ndarray, position: int, remaining: int) -> np.uint64:
    eight = _load_eight(data, position)  # type: ignore[call-arg]  # numba adds the first argument
    return eight & _LOW_BYTES[np.uint64(min(remaining, 8))]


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
    numbers = np.empty(len(starts), np.int32)
    last_slot = np.uint64(len(slots) - 1)
    for index in range(len(starts)):
        start, length = starts[index], ends[index] - starts[index]
        head = _piece(data, start, length)
        hashed = head * _GOLDEN
        for step in range(8, length, 8):
            hashed = (
                hashed ^ hashed >> _HALF ^ _piece(data, start + step, length - step)
            ) * _GOLDEN
        slot = (hashed ^ hashed >> _HALF) * _GOLDEN >> _HALF & last_slot

        number: Any = ABSENT
        while number == ABSENT and slots[slot, 1]:
            if slots[slot, 0] == head and slots[slot, 1] >> _HALF == np.uint64(length):
                number = np.int64(slots[slot, 1] & _LOW_HALF)
                for step in range(8, length, 8):
                    known = _piece(known_data, known_offsets[number] + step, length - step)
                    if known != _piece(data, start + step, length - step):
                        number = ABSENT
                        break
            slot = (slot + np.uint64(1)) & last_slot

        if add and number == ABSENT:
            number = n_known
            n_known += 1
            slots[slot, 0] = head
            slots[slot, 1] = length << 32 | number
            known_offsets[n_known] = known_offsets[number] + length
            for step in range(length):
                known_data[known_offsets[number] + step] = data[start + step]
        numbers[index] = number
    return numbers, n_known
