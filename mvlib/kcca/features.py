"""Nyström features: coordinates whose dot products approximate a view's kernel."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mvlib.kcca.kernels import Kernel
from mvlib.kcca.landmarks import choose_landmarks
from mvlib.utils.matrices import (
    CHUNK_ROWS,
    Matrix,
    dense,
    inverse_root,
    product,
    top_eigenpairs,
    unit_rows,
)
from mvlib.utils.packing import stored

# A ridge on the landmarks' kernel matrix, whose weakest directions would magnify float32 rounding.
FLOAT32_JITTER = 1e-5
# Sparse products beat dense ones up to about this share of entries.
MAX_SPLIT_FILL = 0.08
ROWS_FOR_FILL = 500


@stored
class Features:
    """The map kernel(rows) @ projection - shift, then scaled to length 1. Each step is optional."""

    kernel: Kernel | None = None
    projection: np.ndarray | None = None
    shift: np.ndarray | None = None
    unit_length: bool = False
    is_split: bool = False  # whether the kernel's values come as `Kernel.split` gives them

    def __call__(self, rows: Matrix) -> Any:
        """Return (n_rows, n_features), dense except for split values without a projection."""
        values: Any = rows
        if self.kernel:
            values = self.kernel.split(rows) if self.is_split else self.kernel(rows)
        if self.projection is not None:
            values = product(values, self.projection)
        elif self.is_split:
            return values
        values = dense(values)
        if self.shift is not None:
            values = np.subtract(values, self.shift, out=None if values is rows else values)
        return unit_rows(values) if self.unit_length else values

    def centred_on(self, sample: Matrix) -> "Features":
        """Remove most of the mean, so that sums of products do not cancel later."""
        values = self(sample[:CHUNK_ROWS])
        if sparse.issparse(values):
            return self
        return replace(self, shift=values.mean(axis=0, dtype=float).astype(values.dtype))

    def split_if_sparse(self, sample: Matrix) -> "Features":
        """Return a cheaper form of the features if rows seldom overlap a landmark, as with tags."""
        if not (self.kernel and sparse.issparse(sample)) or self.projection is None:
            return self
        values = self.kernel.split(sample[:ROWS_FOR_FILL])
        if values.nnz > MAX_SPLIT_FILL * np.prod(values.shape):
            return self
        projection = np.vstack([self.kernel.baseline @ self.projection, self.projection])
        return replace(self, projection=projection, is_split=True)


def nystroem(
    sample: Matrix,
    kernel: str,
    n_landmarks: int,
    strategy: str,
    rank: int | None = None,
    previous: Matrix | None = None,
) -> Features:
    """Fit uncentred features in the sample's precision; with a `rank`, only the strongest."""
    if kernel == "linear" and sample.shape[1] <= (rank or n_landmarks):
        return Features()  # narrow enough to be its own features, exactly
    landmarks = choose_landmarks(sample, n_landmarks, strategy, kernel, previous)
    exact = Kernel.fit(kernel, landmarks.astype(float), sample)
    gram = exact(exact.landmarks)
    if rank:
        values, vectors = top_eigenpairs(gram, rank)
        projection = vectors / np.sqrt(values)
    else:
        projection = inverse_root(gram, FLOAT32_JITTER if sample.dtype == np.float32 else 0)
    used = np.flatnonzero(projection.any(axis=1)) if projection.size else [0]
    projection = projection[used].astype(sample.dtype, order="C")
    return Features(replace(exact, landmarks=landmarks[used]), projection)
