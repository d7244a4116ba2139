"""Kernels between a block of rows and the landmarks."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mvlib.utils.jit import vectorised
from mvlib.utils.matrices import Csr, Matrix, dense, squared_norms
from mvlib.utils.packing import stored

ROWS_FOR_WIDTH = 1000
POLYNOMIAL_DEGREE = 2
# A term that this share of the landmarks hold is quicker to treat as held by all.
DENSE_SHARE = 1 / 8


@stored
class Kernel:
    """A kernel: linear, x·y; polynomial, (x·y / scale + 1)²; or rbf, exp(-|x - y|² / (2 scale))."""

    name: str
    landmarks: Any
    scale: float = 1.0

    @classmethod
    def fit(cls, name: str, landmarks: Matrix, sample: Matrix) -> "Kernel":
        """Set the scale to the sample's median squared distance (rbf) or mean squared length."""
        rows = sample[:ROWS_FOR_WIDTH].astype(float)
        scale = 0.0
        if name == "polynomial":
            scale = squared_norms(rows).mean()
        elif name == "rbf":
            squares = cls(name, rows).squared_distances(rows)[np.triu_indices(rows.shape[0], 1)]
            distinct = squares[squares > 1e-12 * squares.max(initial=0)]
            scale = np.median(np.sqrt(distinct)) ** 2 if len(distinct) else 0
        return cls(name, landmarks, float(scale) or 1.0)

    def __call__(self, rows: Matrix) -> np.ndarray:
        """Return the values, (n_rows, n_landmarks), in the precision of the landmarks."""
        is_rbf = self.name == "rbf"
        return self._curve(self.squared_distances(rows) if is_rbf else self._products(rows))

    def split(self, rows: Matrix) -> sparse.csr_array:
        """Return the values as a sparse S, (n_rows, 1 + n_landmarks). Landmarks must be sparse.

        Where a row and a landmark share no column, their value is a row's factor, S[:, 0], times
        the landmark's, `baseline`. The rest of S is what shared columns add to that.
        """
        rows = sparse.csr_array(rows, dtype=self.landmarks.dtype)
        cells = (rows @ self.landmarks.T).tocoo()
        factors, inputs = np.ones(rows.shape[0], rows.dtype), cells.data
        if self.name == "rbf":
            own, theirs = squared_norms(rows), squared_norms(self.landmarks)
            inputs = own[cells.row] + theirs[cells.col] - 2 * cells.data
            factors = self._curve(own)
        cells.data = self._curve(inputs) - factors[cells.row] * self.baseline[cells.col]
        # A row without entries would count as missing, so no factor may underflow to 0.
        first = sparse.csr_array(np.maximum(factors, np.finfo(rows.dtype).tiny)[:, None])
        return sparse.hstack([first, cells.tocsr()], format="csr")

    @property
    def baseline(self) -> np.ndarray:
        """The kernel's values for a row of zeros, (n_landmarks,)."""
        return self._curve(squared_norms(self.landmarks) * (self.name == "rbf"))

    def squared_distances(self, rows: Matrix) -> np.ndarray:
        landmarks = self.landmarks
        if sparse.issparse(landmarks):
            rows = sparse.csr_array(rows, dtype=landmarks.dtype)
            squares = self._products(rows)
        else:  # far from the origin, the expansion below would cancel to noise
            centre = landmarks.mean(axis=0)
            rows, landmarks = (dense(rows) - centre).astype(landmarks.dtype), landmarks - centre
            squares = rows @ landmarks.T
        squares *= -2
        squares += squared_norms(rows)[:, None]
        squares += squared_norms(landmarks)
        return squares

    def add_products(self, rows: Matrix, sums: np.ndarray) -> None:
        """Add the rows' dot products with sparse landmarks to `sums`."""
        _add_products(Csr.of(sparse.csr_array(rows), sums.dtype), self._by_term, sums)

    def _curve(self, inputs: np.ndarray) -> np.ndarray:
        """Turn squared distances (rbf) or dot products into values. Overwrites `inputs`."""
        if self.name == "rbf":
            inputs *= -0.5 / self.scale
            return np.exp(inputs, out=inputs)
        return inputs if self.name == "linear" else (inputs / self.scale + 1) ** POLYNOMIAL_DEGREE

    def _products(self, rows: Matrix) -> np.ndarray:
        dtype = self.landmarks.dtype
        if not sparse.issparse(self.landmarks):
            return np.asarray(rows @ self.landmarks.T, dtype)
        products = np.zeros((rows.shape[0], self.landmarks.shape[0]), dtype)
        self.add_products(rows, products)
        return products

    @cached_property
    def _by_term(self) -> Csr:
        """The sparse landmarks, transposed, with explicit zeros in the rows of common terms."""
        cells = self.landmarks.T.tocoo()
        n_landmarks = cells.shape[1]
        common = np.flatnonzero(np.bincount(cells.row) > DENSE_SHARE * n_landmarks)
        rows = np.append(cells.row, np.repeat(common, n_landmarks))
        columns = np.append(cells.col, np.tile(np.arange(n_landmarks), len(common)))
        values = np.pad(cells.data, (0, len(common) * n_landmarks))
        return Csr.of(sparse.csr_array((values, (rows, columns)), shape=cells.shape), values.dtype)


@vectorised
def _add_products(rows: Csr, by_term: Csr, products: np.ndarray) -> None:
    for row in range(len(products)):
        sums = products[row]
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            term, weight = rows.columns[cell], rows.values[cell]
            start, end = np.uint64(by_term.starts[term]), np.uint64(by_term.starts[term + 1])
            if end - start == len(sums):
                for landmark in range(np.uint64(len(sums))):
                    sums[landmark] += weight * by_term.values[start + landmark]
            else:
                for entry in range(start, end):
                    sums[by_term.columns[entry]] += weight * by_term.values[entry]
