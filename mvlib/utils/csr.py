"""Sparse matrices in the form that compiled loops take, and their products with dense ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from mvlib.utils.jit import vectorised

# A wide dense factor is read in strips of this many columns, which stay in the cache.
STRIP = 512


class Csr(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array, dtype: DTypeLike = np.float32) -> "Csr":
        """Convert to fixed types, so numba compiles once. Unsigned indices need no sign check."""
        return cls(
            np.require(matrix.indptr, np.int64, ["C", "W"]),
            np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32),
            np.require(matrix.data, dtype, ["C", "W"]),
        )


def product(left: Any, right: np.ndarray) -> np.ndarray:
    """Return left @ right. For sparse times wide and dense, this is about twice SciPy's speed."""
    if not sparse.issparse(left) or right.shape[1] < STRIP:
        return left @ right
    dtype = np.result_type(left.dtype, right.dtype, np.float32)
    right = np.require(right, dtype, ["C", "W"])
    sums = np.zeros((left.shape[0], right.shape[1]), dtype)
    _add_product(Csr.of(left.tocsr(), dtype), right, sums)
    return sums


@vectorised
def _add_product(left: Csr, right: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, right.shape[1], STRIP):
        columns = range(np.uint64(start), np.uint64(min(start + STRIP, right.shape[1])))
        for row in range(len(sums)):
            for cell in range(left.starts[row], left.starts[row + 1]):
                source, weight = left.columns[cell], left.values[cell]
                for column in columns:
                    sums[row, column] += weight * right[source, column]
