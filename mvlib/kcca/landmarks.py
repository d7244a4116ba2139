"""Choosing landmarks from a sample whose rows are in random order."""

import numpy as np
from scipy import sparse

from mvlib.engine.blocks import Matrix
from mvlib.kcca.kernels import Kernel
from mvlib.kcca.matrices import (
    by_chunks,
    group_sums,
    pivoted_cholesky,
    scale_rows,
    squared_norms,
    unit_rows,
)

KMEANS_STEPS = 2
CANDIDATES_PER_PIVOT = 3
# Half of a tiny sample could miss a whole subject.
FEWEST_LANDMARKS = 8


def shared_landmarks(sample: Matrix, limit: int) -> int:
    """How many to take so that each stands for several rows: one for a single row links nothing."""
    return min(limit, max(sample.shape[0] // 2, FEWEST_LANDMARKS))


def choose_landmarks(sample: Matrix, count: int, strategy: str, kernel: str) -> Matrix:
    """At most `count` landmarks, by the strategy "uniform", "kmeans" or "pgso"."""
    if strategy == "uniform":
        return sample[:count]
    if strategy == "pgso":
        candidates = sample[: CANDIDATES_PER_PIVOT * count].astype(float)
        pivots, _ = pivoted_cholesky(Kernel.fit(kernel, candidates, sample)(candidates), 1e-10)
        return sample[pivots[:count] if len(pivots) else [0]]
    landmarks = sample[:count]
    for _ in range(KMEANS_STEPS):
        landmarks = _move_to_means(landmarks, sample)
    return landmarks


def _move_to_means(landmarks: Matrix, sample: Matrix) -> Matrix:
    """One k-means step. Sparse rows go by angle, or the shortest mean would attract them all."""
    by_angle = sparse.issparse(sample)
    kernel = Kernel("linear", unit_rows(landmarks) if by_angle else landmarks)

    def nearest(rows: Matrix) -> np.ndarray:
        if not by_angle:
            return kernel.squared_distances(rows).argmin(axis=1)
        cosines = kernel(rows)
        return np.where(cosines.max(axis=1) > 0, cosines.argmax(axis=1), -1)

    groups = by_chunks(nearest, sample)
    sizes = np.bincount(groups[groups >= 0], minlength=landmarks.shape[0])
    used = np.flatnonzero(sizes)
    if not len(used):
        return landmarks
    sums = group_sums(sample, groups, len(sizes))[used]
    if not by_angle:
        return scale_rows(sums, 1 / sizes[used]).astype(sample.dtype)
    lengths = group_sums(np.sqrt(squared_norms(sample)), groups, len(sizes))[used] / sizes[used]
    return scale_rows(unit_rows(sums), lengths).astype(sample.dtype)
