"""Growing the tree: its shape from a sample, then its centres from passes over all pages."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from mvlib import progress
from mvlib.clustering import kmeans
from mvlib.clustering.partitions import Classifier, Trust
from mvlib.clustering.positions import Points, Positions
from mvlib.clustering.refinement import refine
from mvlib.clustering.subjects import with_rare_subjects, without_leftovers
from mvlib.engine import Shards
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.taxonomy.levels import LevelFeatures, LevelWeights, fit_levels
from mvlib.taxonomy.tree import ROOT, Tree
from mvlib.utils.matrices import group_sums, reciprocal, scale_rows, stack

# As many as a reader takes in at a glance.
MAX_TOP_NODES, MAX_CHILDREN = 20, 8
# `estimate_k` overlooks small subjects, so these multiples of it are tried for the top level.
TOP_FACTORS = 1, 1.2, 1.5
# A top node has the first share of the pages or, if its words are all its own, the second.
MIN_TOP_SHARE, MIN_RARE_SHARE = 0.025, 0.01
MAX_DEFAULT_LEAVES = 400
MIN_PAGES_PER_LEAF = 4
# A child with less than this share of a leaf's pages is a few outliers, not a subject.
MIN_CHILD = 0.15
# A node keeps its earlier children until it calls for this many times more, or fewer.
MAX_DRIFT = 2
# The number of leaves is rounded up from this fraction, since some will prove too small to keep.
SPARE_LEAF = 0.25
RESTARTS = 4
PASSES = 3
# A centre keeps its largest entries, so that the tree's size does not follow the vocabulary's.
MAX_CENTRE_ENTRIES = 1000


def count_leaves(settings: TaxonomySettings, n_pages: int) -> int:
    wanted = settings.leaves or min(round(3 * n_pages**0.5), MAX_DEFAULT_LEAVES)
    return max(1, min(wanted, n_pages // MIN_PAGES_PER_LEAF))


def fit_tree(
    positions: Shards[Positions],
    n_rows: int,
    sample: Positions,
    settings: TaxonomySettings,
    seed: int,
    trust: Trust | None,
    n_languages: int = 0,
    previous: np.ndarray | None = None,
) -> Tree:
    """Fit a tree. `previous` has the sample's `Tree.routes` in an old one, to keep its shape.

    If the positions end with the coordinates of `n_languages`, those form a level of their own.
    The broadest subjects are refined by their words, unless `trust` is None.
    """
    levels = fit_levels(sample.points, settings.depth, n_languages)
    routes = np.full((len(sample), len(levels)), -1)
    if previous is not None:
        routes[:, : previous.shape[1]] = previous[:, : len(levels)]
    leaf_size = len(sample) / count_leaves(settings, n_rows)
    tree = _Grower(settings, leaf_size, seed, trust, routes).grow(sample, levels)
    for _ in progress.steps(range(PASSES if len(sample) < n_rows else 0)):
        sums, sizes = positions.sum(_node_sums, tree)
        unvisited = scale_rows(tree.centres, (sizes == 0).astype(float))  # these do not move
        tree = replace(tree, centres=_means(sums + unvisited, np.maximum(sizes, 1)))
    return tree


class _Grower:
    def __init__(
        self,
        settings: TaxonomySettings,
        leaf_size: float,
        seed: int,
        trust: Trust | None,
        routes: np.ndarray,
    ) -> None:
        self._settings = settings
        self._leaf_size = leaf_size
        self._seed = seed
        self._trust = trust
        self._routes = routes
        self._classifiers: dict[int, Classifier] = {}
        self._parents: list[int] = []
        self._centres: list[sparse.csr_array] = []

    def grow(self, sample: Positions, levels: tuple[LevelWeights, ...]) -> Tree:
        self._branch(ROOT, sample, np.arange(len(sample)), levels)
        return Tree(
            np.array(self._parents, np.int32), stack(self._centres), levels, self._classifiers
        )

    def _branch(
        self, parent: int, rows: Positions, indices: np.ndarray, levels: tuple[LevelWeights, ...]
    ) -> None:
        """Add the subtree below `parent`. `indices` are the rows' numbers in the sample."""
        features, is_top = levels[0](rows), parent == ROOT
        old = self._old_groups(indices, self._routes.shape[1] - len(levels))
        are_languages, are_broad = (len(levels) == self._settings.depth + n for n in (1, 0))
        if are_languages:
            groups = np.unique(features.coordinates.argmax(axis=1), return_inverse=True)[1]
        elif are_broad:
            groups = self._broad_groups(features.for_classifier(rows), old)
        else:
            groups = self._narrow_groups(rows, features, len(levels) == 1, old)
        sizes = np.bincount(groups[groups >= 0])
        centres = _means(features.group_sums(groups, len(sizes)), sizes)
        # Dropping a centre only adds to the others, so every child that is left has its minimum.
        least = (
            1 if are_languages or (are_broad and self._settings.k) else MIN_CHILD * self._leaf_size
        )
        sizes = np.bincount(features.nearest(centres))
        n_large = np.count_nonzero(sizes >= least)
        if not is_top and n_large < 2:
            return
        centres = centres[np.argsort(-sizes, kind="stable")[: max(n_large, 1)]]
        nearest = features.nearest(centres)
        if are_broad and self._trust:
            pages = features.for_classifier(rows)
            if classifier := refine(pages, nearest, self._trust, self._seed, True, old):
                self._classifiers[parent], nearest = classifier, classifier(pages).cluster
                sizes = np.bincount(nearest)
                centres = _means(features.group_sums(nearest, len(sizes)), sizes)
        for child in range(centres.shape[0]):
            self._parents.append(parent)
            self._centres.append(centres[[child]])
            if levels[1:]:
                members = np.flatnonzero(nearest == child)
                self._branch(len(self._parents) - 1, rows[members], indices[members], levels[1:])

    def _old_groups(self, indices: np.ndarray, level: int) -> np.ndarray:
        """Number these rows by their earlier node at this level, if most of that node is here."""
        everywhere = self._routes[:, level]
        nodes, counts = np.unique(everywhere[indices], return_counts=True)
        is_here = (nodes >= 0) & (2 * counts > np.bincount(everywhere + 1)[nodes + 1])
        numbers = np.where(is_here, np.cumsum(is_here) - 1, -1)
        return numbers[np.searchsorted(nodes, everywhere[indices])]

    def _broad_groups(self, rows: Positions, old: np.ndarray) -> np.ndarray:
        """Cluster the broadest subjects. Unless k is given, take that of the best mean strength."""
        points, n_old = rows.points, old.max() + 1
        if self._settings.k:
            return self._group(rows, points, self._settings.k, old).cluster
        most = min(max(round(len(rows) / self._leaf_size), 1), MAX_TOP_NODES)
        guess = round(kmeans.estimate_k(points))
        tried = {min(math.ceil(factor * guess), most) for factor in TOP_FACTORS} | {n_old}
        choices = {k: self._group(rows, points, k, old) for k in sorted(tried - {0})}
        strengths = {k: choice.strength.mean() for k, choice in choices.items()}
        best = max(strengths, key=lambda k: strengths[k] * (1 + kmeans.HYSTERESIS * (k == n_old)))
        if not self._trust:
            return choices[best].cluster
        least = MIN_TOP_SHARE / (MAX_DRIFT if n_old else 1)
        groups = without_leftovers(rows, choices[best].cluster, least)
        with_rare = with_rare_subjects(rows, groups, self._seed, n_old > 0, MIN_RARE_SHARE)
        return with_rare if with_rare.max() < most else groups

    def _narrow_groups(
        self, rows: Positions, features: LevelFeatures, is_last: bool, old: np.ndarray
    ) -> np.ndarray:
        """Cluster a node's rows. k follows the leaf size at the last level, and the data above."""
        k = most = min(math.ceil(len(rows) / self._leaf_size - SPARE_LEAF), MAX_CHILDREN)
        if not is_last:
            fewest = len(rows) / self._leaf_size / MAX_CHILDREN
            k = min(k, round(max(kmeans.estimate_k(features.coordinates), fewest)))
        if (n_old := old.max() + 1) > 1 and k / MAX_DRIFT <= n_old < most * MAX_DRIFT:
            return old
        if k < 2:
            return np.zeros(len(rows), int)
        # Among sparse rows, k-means stays near its start: each page is nearest a centre that it is
        # part of. The mean and k - 1 more directions are all that k groups need.
        return self._group(rows, features.components(k + 1, self._seed), k, old).cluster

    def _group(
        self, rows: Positions, points: np.ndarray, k: int, old: np.ndarray
    ) -> kmeans.Assignment:
        return kmeans.cluster(Points(rows.keys, points), k, self._seed, RESTARTS, old)


def _means(sums: sparse.csr_array, sizes: np.ndarray) -> sparse.csr_array:
    means = scale_rows(sums.sorted_indices(), reciprocal(sizes.astype(float)))
    for entries in np.split(means.data, means.indptr[1:-1]):
        entries[np.argsort(-abs(entries), kind="stable")[MAX_CENTRE_ENTRIES:]] = 0
    means.eliminate_zeros()
    return means


def _node_sums(rows: Positions, tree: Tree) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the sum and the number of the rows that pass through each node."""
    leaves = tree.descend(rows)
    sums, sizes = sparse.csr_array(tree.centres.shape), np.zeros(len(tree))
    for depth, level in enumerate(tree.levels, 1):
        nodes = np.where(tree.depths[leaves] >= depth, tree.ancestors(depth)[leaves], -1)
        sums += level(rows).group_sums(nodes, len(tree))
        sizes += group_sums(np.ones(len(nodes)), nodes, len(tree))
    return sums, sizes
