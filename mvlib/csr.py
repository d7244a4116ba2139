"""Sparse matrices in the form that compiled loops take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse


class Csr(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array, dtype: DTypeLike = np.float32) -> "Csr":
        """One type whatever SciPy chose, so numba compiles once; unsigned indices need no check."""
        return cls(
            np.require(matrix.indptr, np.int64, ["C", "W"]),
            np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32),
            np.require(matrix.data, dtype, ["C", "W"]),
        )
