"""Ridge regression from sparse rows, by conjugate gradients."""

import numpy as np
from scipy import sparse

from mvlib.utils.matrices import reciprocal

# The targets are solved in strips of this many columns, which bounds the working arrays.
STRIP = 64


def ridge(rows: sparse.csr_array, targets: np.ndarray, steps: int) -> np.ndarray:
    """Return the W that minimises |rows W - targets|² + |W|², as far as these steps get."""
    strips = np.array_split(targets, max(1, -(-targets.shape[1] // STRIP)), axis=1)
    return np.hstack([_solve(rows, rows.T @ strip, steps) for strip in strips])


def _solve(rows: sparse.csr_array, residual: np.ndarray, steps: int) -> np.ndarray:
    weights, direction = np.zeros_like(residual), residual.copy()
    error = _column_products(residual, residual)
    for _ in range(steps):
        image = rows.T @ (rows @ direction) + direction
        length = error * reciprocal(_column_products(direction, image))
        weights += length * direction
        residual -= length * image
        error, last = _column_products(residual, residual), error
        direction = residual + error * reciprocal(last) * direction
    return weights


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
