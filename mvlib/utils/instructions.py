"""Machine instructions that numba does not offer, in LLVM's portable spelling.

They can be called only from compiled loops, and none checks its bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

MASK_BYTES = 64  # the bytes that one mask describes
FLOATS_PER_LINE = 16  # in one cache line

_BIT, _BYTE, _INT, _WORD = map(ir.IntType, (1, 8, 32, 64))
_BYTES = ir.VectorType(_BYTE, MASK_BYTES)
_instruction: Any = intrinsic  # untyped, since callers leave out `typing_context`


@_instruction
def load_word(typing_context: Any, data: Any, position: Any) -> Any:
    """Load the eight bytes from data[position], aligned or not, as a little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _WORD), align=1)

    return types.uint64(data, types.int64), generate


@_instruction
def store_word(typing_context: Any, data: Any, position: Any, word: Any) -> Any:
    """Store a uint64 in the eight bytes from data[position], as `load_word` reads them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _WORD), 1)

    return types.void(data, types.int64, types.uint64), generate


@_instruction
def mask_between(typing_context: Any, data: Any, position: Any, low: Any, high: Any) -> Any:
    """Return a uint64 whose bit i says whether low <= data[position + i] <= high."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def repeated(byte: Any) -> Any:
            first = builder.insert_element(_BYTES(None), byte, _INT(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INT, MASK_BYTES)(None))

        values = builder.load(_address(context, builder, signature, arguments, _BYTES), align=1)
        least, most = map(repeated, arguments[2:])
        bits = builder.icmp_unsigned("<=", builder.sub(values, least), builder.sub(most, least))
        return builder.bitcast(bits, _WORD)

    return types.uint64(data, types.int64, types.uint8, types.uint8), generate


@_instruction
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """Return the index of the lowest bit that is set, or 64 if none is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], _BIT(0))

    return types.int64(types.uint64), generate


@_instruction
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to fetch array.flat[position] into the cache, without waiting for it."""
    return types.void(array, types.int64), _prefetcher(locality=3)


@_instruction
def prefetch_for_later(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to fetch array.flat[position], but only as far as the second-level cache."""
    return types.void(array, types.int64), _prefetcher(locality=2)


def _prefetcher(locality: int) -> Callable[..., None]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, _BYTE)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        to_read, as_data = _INT(0), _INT(1)
        builder.call(function, [address, to_read, _INT(locality), as_data])

    return generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """Return a pointer to `kind` at element `arguments[1]` of the array `arguments[0]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), kind.as_pointer())
