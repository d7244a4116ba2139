"""Finding the subjects of a sample: how many there are, and the rare ones that k-means misses."""

import numpy as np

from mvlib.clustering import kmeans
from mvlib.clustering.positions import Points, Positions
from mvlib.clustering.refinement import FROM_WORDS, QUICK_EM_STEPS, sharpen
from mvlib.utils.matrices import group_means, group_sums, row_sums, unit_rows

# Subjects are counted by merging this many fine clusters, whose mean size has these bounds.
FINE_CLUSTERS, MAX_FINE_PAGES, MIN_FINE_PAGES = 120, 60, 4
# Two clusters are one subject if their pages' mean cosine is this high.
SAME_SUBJECT = 0.4
# A subject has at least this share of the pages.
MIN_SHARE = 0.004
# A rare subject is sought among this many fine clusters, and has this many pages.
RARE_CLUSTERS, MIN_RARE_PAGES = 60, 20
# Its words surprise the rest of the corpus by this many nats more than a typical cluster's do.
RARE_SURPRISE = 0.5
# The weakest direction that k clusters need has at least this share of the strongest one's spread.
MIN_SPREAD = 0.1


def count_subjects(sample: Points, seed: int) -> int:
    """Count the groups of pages that are alike among themselves, whether large or small."""
    sample = sample[: FINE_CLUSTERS * MAX_FINE_PAGES]
    fine = _fine_clusters(sample, FINE_CLUSTERS, seed)
    sizes = np.bincount(fine).astype(float)
    means = group_means(unit_rows(sample.points), fine)
    cosines = means @ means.T
    np.fill_diagonal(cosines, -np.inf)
    while cosines.max() >= SAME_SUBJECT:  # average linkage
        kept, gone = pair = list(np.unravel_index(cosines.argmax(), cosines.shape))
        cosines[kept] = cosines[:, kept] = np.average(cosines[pair], axis=0, weights=sizes[pair])
        cosines[gone] = cosines[:, gone] = -np.inf
        sizes[pair] = sizes[pair].sum(), 0
    return int(np.count_nonzero(sizes >= max(MIN_SHARE * len(sample), 2))) or 1


def walk_for(sample: Points, k: int) -> Points:
    """Shorten the walk on the graph, if it has faded directions that k clusters need.

    A coordinate's spread is about its eigenvalue to the power of the steps, so a shorter walk
    is a root of the spreads.
    """
    spreads = sample.points.std(axis=0, dtype=float)
    spreads = np.maximum(spreads / (spreads.max() or 1), 1e-4)
    weakest = np.sort(spreads)[::-1][: max(k - 1, 1)][-1]
    if not 1e-4 < weakest < MIN_SPREAD:
        return sample
    scales = spreads ** (np.log(MIN_SPREAD) / np.log(weakest) - 1)
    return Points(sample.keys, unit_rows(sample.points * scales.astype(np.float32)))


def with_rare_subjects(sample: Positions, clusters: np.ndarray, seed: int) -> np.ndarray:
    """Give a cluster of its own to each small group with words that the others seldom use.

    k-means gains more from splitting a large subject than from setting a small one apart.
    """
    fine = _fine_clusters(sample, min(RARE_CLUSTERS, len(sample) // MIN_RARE_PAGES), seed)
    fine = _renumbered(sharpen(sample, fine, FROM_WORDS, QUICK_EM_STEPS)[1])
    sizes, surprises = np.bincount(fine), _surprises(sample, fine)
    is_rare = surprises > np.median(surprises) + RARE_SURPRISE
    is_rare &= sizes >= max(MIN_SHARE * len(sample), MIN_RARE_PAGES)
    for group in np.flatnonzero(is_rare):
        host = np.bincount(clusters[fine == group]).argmax()
        if 2 * sizes[group] < np.count_nonzero(clusters == host):
            clusters = np.where(fine == group, clusters.max() + 1, clusters)
    return _renumbered(clusters)


def _fine_clusters(sample: Points, most: int, seed: int) -> np.ndarray:
    k = max(1, min(most, len(sample) // MIN_FINE_PAGES), min(len(sample), MIN_FINE_PAGES))
    return kmeans.cluster(walk_for(sample, k), k, seed, restarts=1).cluster


def _surprises(sample: Positions, clusters: np.ndarray) -> np.ndarray:
    """Return the cross-entropy of each cluster's words, under the frequencies of all others."""
    uses = group_sums(sample.counts, clusters, clusters.max() + 1).toarray()
    elsewhere = uses.sum(axis=0) - uses + 0.5
    costs = -np.log(elsewhere / elsewhere.sum(axis=1, keepdims=True))
    return row_sums(uses * costs) / np.maximum(row_sums(uses), 1)


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]
