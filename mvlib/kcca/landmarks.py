"""Choosing landmarks from a sample whose rows are in random order."""

import numpy as np
from scipy import sparse

from mvlib.kcca.kernels import Kernel
from mvlib.utils.matrices import (
    Matrix,
    by_chunks,
    group_sums,
    pivoted_cholesky,
    scale_rows,
    squared_norms,
    stack,
    unit_rows,
)

KMEANS_STEPS = 2
CANDIDATES_PER_PIVOT = 3
# Half of a tiny sample could miss a whole subject.
FEWEST_LANDMARKS = 8
# A fresh landmark is in a gap if this many others are nearer to it than any old one is.
GAP_NEIGHBOURS = 3


def count_landmarks(sample: Matrix, limit: int) -> int:
    """Return a count at which rows share landmarks, since one with a single row links nothing."""
    return min(limit, max(sample.shape[0] // 2, FEWEST_LANDMARKS))


def choose_landmarks(
    sample: Matrix, count: int, strategy: str, kernel: str, previous: Matrix | None = None
) -> Matrix:
    """Choose at most `count` landmarks, by the strategy "uniform", "kmeans" or "pgso".

    `previous` has an earlier model's landmarks, in the sample's columns.
    """
    fresh = _choose_afresh(sample, count, strategy, kernel)
    return fresh if previous is None else _warm_start(previous.astype(fresh.dtype), fresh)


def _warm_start(old: Matrix, fresh: Matrix) -> Matrix:
    """Keep the old landmarks, but replace the least useful by fresh ones that fill gaps.

    Changing even a tenth of them for no reason would move a tenth of the pages between clusters.
    """
    n_old, n_fresh = old.shape[0], fresh.shape[0]
    both = stack([old, fresh])
    compared = unit_rows(both) if sparse.issparse(both) else both
    distances = Kernel("linear", compared).squared_distances(compared[n_old:])
    to_old, to_fresh = distances[:, :n_old], np.sort(distances[:, n_old:], axis=1)
    gaps = to_old.min(axis=1) - to_fresh[:, min(GAP_NEIGHBOURS, n_fresh - 1)]
    n_new = max(np.count_nonzero(gaps > 0), n_fresh - n_old)
    kept = np.argsort(to_old.min(axis=0), kind="stable")[: n_fresh - n_new]
    added = n_old + np.argsort(-gaps, kind="stable")[:n_new]
    return both[np.sort(np.concatenate([kept, added]))]


def _choose_afresh(sample: Matrix, count: int, strategy: str, kernel: str) -> Matrix:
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
    """Take a k-means step. Sparse rows go by angle, or the shortest mean would attract them all."""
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
