"""Finding the subjects of a sample: how many there are, and the rare ones that k-means misses."""

import numpy as np

from mvlib.clustering import kmeans
from mvlib.clustering.partitions import Classifier
from mvlib.clustering.positions import Points, Positions
from mvlib.clustering.refinement import FROM_WORDS, QUICK_EM_STEPS, sharpen
from mvlib.kcca.graph import GRADED, LandmarkGraph, diffusion_map, link_gram
from mvlib.utils.matrices import (
    group_means,
    group_sums,
    one_hot,
    row_sums,
    squared_norms,
    unit_rows,
)

# Subjects are counted by merging this many fine clusters, whose mean size has these bounds.
FINE_CLUSTERS, MAX_FINE_PAGES, MIN_FINE_PAGES = 120, 60, 4
# Two clusters are one subject if their pages' mean cosine is this high.
SAME_SUBJECT = 0.4
# A subject has at least this share of the pages.
MIN_SHARE = 0.004

# A rare subject is sought among this many fine clusters, and has this many pages.
RARE_CLUSTERS, MIN_RARE_PAGES = 60, 20
# Its words surprise the rest of the corpus by this many nats more than a typical cluster's do.
RARE_SURPRISE = 0.75
HYSTERESIS = 1.5  # it takes this many times more to change the clusters of an earlier fit
# It is set apart unless it already makes up this share of a cluster.
HOST_SHARE = 0.7
# Rare pages get a graph of their own, on which a long walk leaves only what is far apart.
RARE_LANDMARKS, RARE_STEPS = 300, 10

# The weakest direction that k clusters need has at least this share of the strongest one's spread.
MIN_SPREAD = 0.1


def count_subjects(sample: Points, seed: int, same_subject: float = SAME_SUBJECT) -> int:
    """Count the groups of pages that are alike among themselves, whether large or small."""
    sample = sample[: FINE_CLUSTERS * MAX_FINE_PAGES]
    fine = _fine_clusters(sample, FINE_CLUSTERS, seed)
    sizes = np.bincount(fine).astype(float)
    means = group_means(unit_rows(sample.points), fine)
    cosines = means @ means.T
    np.fill_diagonal(cosines, -np.inf)
    while cosines.max() >= same_subject:  # average linkage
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


def with_rare_subjects(
    sample: Positions,
    clusters: np.ndarray,
    seed: int,
    is_warm: bool,
    least_share: float = MIN_SHARE,
) -> np.ndarray:
    """Give a cluster of its own to each small group with words that the others seldom use.

    k-means gains more from splitting a large subject than from setting a small one apart.
    """
    fine = _fine_clusters(sample, min(RARE_CLUSTERS, len(sample) // MIN_RARE_PAGES), seed)
    fine = _renumbered(sharpen(sample, fine, FROM_WORDS, QUICK_EM_STEPS)[1])
    surprises, least = _surprises(sample, fine), max(least_share * len(sample), MIN_RARE_PAGES)
    limit = np.median(surprises) + RARE_SURPRISE * (HYSTERESIS if is_warm else 1)
    if len(rare := np.flatnonzero(surprises[fine] > limit)) < least:
        return clusters
    subjects = np.zeros(len(sample), int)
    subjects[rare] = 1 + _subjects_of(sample[rare], seed)
    is_unlike_others = _surprises(sample, subjects) > limit
    sizes, apart = np.bincount(clusters), clusters.copy()
    is_of_rare = 2 * np.bincount(clusters[rare], minlength=len(sizes)) > sizes
    for subject in range(1, subjects.max() + 1):
        rows = np.flatnonzero(subjects == subject)
        host = np.bincount(clusters[rows]).argmax()
        # A cluster of rare pages is split into unrelated subjects, but not into the parts of one.
        is_wanted = is_unlike_others[subject] or not is_of_rare[host]
        if is_wanted and least <= len(rows) < HOST_SHARE * sizes[host]:
            apart[rows] = len(sizes) + subject
    return _renumbered(apart)


def without_leftovers(sample: Positions, clusters: np.ndarray, least_share: float) -> np.ndarray:
    """Dissolve the clusters with less than this share, whose pages go where their words suit.

    Small clusters tend to be leftovers: tight little groups that are near nothing, nor each other.
    One whose pages are not even alike needs twice the share.
    """
    is_loose = squared_norms(group_means(sample.points, clusters)) < SAME_SUBJECT
    is_large = np.bincount(clusters) >= least_share * len(sample) * (1 + is_loose)
    if is_large.all() or not is_large.any():
        return clusters
    kept = np.where(is_large, np.cumsum(is_large) - 1, -1)[clusters]
    classifier = Classifier.fit(sample, one_hot(kept, is_large.sum()), FROM_WORDS)
    return np.where(kept >= 0, kept, classifier.predict(sample))


def _fine_clusters(sample: Points, most: int, seed: int) -> np.ndarray:
    k = max(1, min(most, len(sample) // MIN_FINE_PAGES), min(len(sample), MIN_FINE_PAGES))
    return kmeans.cluster(walk_for(sample, k), k, seed, restarts=1).cluster


def _surprises(sample: Positions, clusters: np.ndarray) -> np.ndarray:
    """Return the cross-entropy of each cluster's words, under the frequencies of all others."""
    uses = group_sums(sample.counts, clusters, clusters.max() + 1).toarray()
    elsewhere = uses.sum(axis=0) - uses + 0.5
    costs = -np.log(elsewhere / elsewhere.sum(axis=1, keepdims=True))
    return row_sums(uses * costs) / np.maximum(row_sums(uses), 1)


def _subjects_of(pages: Positions, seed: int) -> np.ndarray:
    """Cluster pages on a graph of their own. On the corpus's, rare subjects run into each other."""
    words = pages.tfidf
    links = LandmarkGraph.fit(words, RARE_LANDMARKS, "kmeans", linking=GRADED)(words)
    coordinates = links @ diffusion_map(link_gram(links), RARE_CLUSTERS, RARE_STEPS)
    # Identical pages have no coordinates, and k-means needs one.
    points = Points(pages.keys, unit_rows(np.pad(coordinates, ((0, 0), (0, 1)))))
    return kmeans.cluster(points, count_subjects(points, seed), seed).cluster


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]
