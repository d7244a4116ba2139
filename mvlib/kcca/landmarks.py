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


def shared_landmarks(sample: Matrix, limit: int) -> int:
    """How many to take so that each stands for several rows: one for a single row links nothing."""
    return min(limit, max(sample.shape[0] // 2, FEWEST_LANDMARKS))


def choose_landmarks(
    sample: Matrix, count: int, strategy: str, kernel: str, inherited: Matrix | None = None
) -> Matrix:
    """At most `count` landmarks, by the strategy "uniform", "kmeans" or "pgso".

    `inherited` are an earlier model's, in the sample's columns.
    """
    fresh = _choose_afresh(sample, count, strategy, kernel)
    return fresh if inherited is None else _renew(inherited.astype(fresh.dtype), fresh)


def _renew(old: Matrix, fresh: Matrix) -> Matrix:
    """The old landmarks, with fresh ones where they have left a gap, in place of the stalest.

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
