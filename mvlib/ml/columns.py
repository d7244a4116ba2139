"""DataFrame columns, as `engine.frames` delivers them, to matrices and back."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, NumericType, StringType
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.frames import type_of
from mvlib.errors import MvlibError
from mvlib.utils.arrow import list_lengths, list_starts


def is_text(frame: DataFrame, column: str) -> bool:
    """Tell a column of text or lists of words from one of numeric arrays or Vectors."""
    kind = type_of(frame, column)
    element = kind.elementType if isinstance(kind, ArrayType) else None
    if isinstance(element or kind, StringType):
        return True
    if isinstance(kind, VectorUDT) or isinstance(element, NumericType):
        return False
    raise MvlibError(
        f"The column {column!r} is of type {kind.simpleString()}. Give text, an array or a Vector."
    )


def width_of(blocks: Shards[pa.Table], column: str) -> int:
    """Return the length of the longest array or Vector."""
    return max(blocks.collect(lambda block: int(_widths(block[column]).max(initial=0))))


def as_matrix(column: pa.ChunkedArray, width: int) -> sparse.csr_array:
    """Convert arrays or Vectors to (n_rows, width). A null makes an empty row."""
    widths = _widths(column)
    if len(wrong := widths[(widths != width) & (widths > 0)]):
        raise MvlibError(f"A row has {wrong[0]:,} numbers, where {width:,} are expected.")
    cells = column.combine_chunks()
    values = _values(cells)
    sizes, starts = list_lengths(values), list_starts(values)
    columns = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)
    if pa.types.is_struct(cells.type):
        indices = pc.struct_field(cells, "indices")
        columns[np.repeat(list_lengths(indices) > 0, sizes)] = indices.flatten().to_numpy()
    numbers = values.flatten().cast(pa.float64(), safe=False)
    numbers = numbers.to_numpy(zero_copy_only=False, writable=True)
    if not np.isfinite(numbers).all():
        raise MvlibError("A row holds NaN, null or infinity. Drop such rows, or fill them in.")
    return sparse.csr_array((numbers, columns, starts), shape=(len(cells), width))


def as_lists(matrix: np.ndarray) -> pa.Array:
    """Convert each row to an array<double>, for `pyspark.ml.functions.array_to_vector`."""
    starts = matrix.shape[1] * np.arange(len(matrix) + 1)
    return pa.LargeListArray.from_arrays(starts, matrix.astype(float).ravel())


def _widths(column: Any) -> np.ndarray:
    sizes = list_lengths(_values(column))
    if not pa.types.is_struct(column.type):
        return sizes
    return np.maximum(sizes, pc.struct_field(column, "size").fill_null(0).to_numpy())


def _values(column: Any) -> Any:
    """Return the numbers. A Vector is a struct of `values`, and if sparse `indices` and `size`."""
    return pc.struct_field(column, "values") if pa.types.is_struct(column.type) else column
