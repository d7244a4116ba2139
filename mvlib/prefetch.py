"""A hint to the processor, for compiled loops that know their next cache misses in advance."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

FLOATS_PER_LINE = 16


def _prefetch(typing_context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to fetch matrix[row, column] into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(matrix)(context, builder, arguments[0])
        cell = cgutils.get_item_pointer(context, builder, matrix, array, arguments[1:])
        address = builder.bitcast(cell, cgutils.voidptr_t)
        # To be read, kept in the second-level cache, and as data.
        options = [cgutils.int32_t(option) for option in (0, 2, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *options])

    return types.void(matrix, types.intp, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
