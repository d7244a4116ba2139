"""A tree of centres, and the assignment of pages to its leaves."""

from collections.abc import Iterator
from dataclasses import field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mvlib.clustering.partitions import Classifier
from mvlib.clustering.positions import Positions
from mvlib.taxonomy.levels import LevelWeights
from mvlib.utils.matrices import reciprocal
from mvlib.utils.packing import stored
from mvlib.utils.ranking import ranks_among_equals

ROOT = -1  # the parent of the top level; it is no node itself
# A leaf is listed for a page if it has this share of the best leaf's weight.
MIN_ODDS = 1 / 3


class LeafOdds(NamedTuple):
    """Pairs of a page's row and a leaf, with the leaf's weight where the page's best has 1."""

    pages: np.ndarray
    leaves: np.ndarray
    odds: np.ndarray


@stored
class Tree:
    """A tree of centres. Nodes are numbered from 0 in preorder: each precedes its descendants."""

    parents: np.ndarray  # (n_nodes,)
    centres: sparse.csr_array  # a row per node, in the features of its level
    levels: tuple[LevelWeights, ...]
    # By parent: what chooses among its children, in place of their centres.
    classifiers: dict[int, Classifier] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def paths(self) -> list[list[int]]:
        """The path to each node, from the top level down to the node itself."""
        paths: list[list[int]] = []
        for node, parent in enumerate(self.parents):
            paths.append([node] if parent == ROOT else [*paths[parent], node])
        return paths

    @cached_property
    def depths(self) -> np.ndarray:
        return np.array(list(map(len, self.paths)), np.int32)

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self)), self.parents).astype(np.int32)

    def leaves_below(self, node: int) -> np.ndarray:
        return self.leaves[[node == ROOT or node in self.paths[leaf] for leaf in self.leaves]]

    def ancestors(self, depth: int) -> np.ndarray:
        """Return each node's ancestor at this depth, or the node itself if it lies higher."""
        return np.array([path[:depth][-1] for path in self.paths])

    def routes(self, leaves: np.ndarray) -> np.ndarray:
        """Return the path to each leaf, (n_leaves, n_levels), padded with -1. Leaf -1 has none."""
        routes = np.full((len(self) + 1, self.depths.max()), -1)
        for node, path in enumerate(self.paths):
            routes[node, : len(path)] = path
        return routes[leaves]

    def families(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield (parent, its children), from the top down."""
        for parent in np.unique(self.parents):
            yield parent, np.flatnonzero(self.parents == parent)

    def descend(self, positions: Positions) -> np.ndarray:
        """Return the leaf that each page reaches by always taking the best child."""
        return self._best_leaves(positions, most=1, least_odds=1).leaves

    def distances(self, positions: Positions, nodes: np.ndarray) -> np.ndarray:
        """Return the distance from each page to its node's centre."""
        squares = np.zeros(len(nodes))
        for depth, level in enumerate(self.levels, 1):
            features = level(positions)
            lengths = features.squared_norms()
            for node in np.flatnonzero(self.depths == depth):
                members = np.flatnonzero(nodes == node)
                offsets = features.offsets_to(self.centres[node : node + 1], members)
                squares[members] = lengths[members] + offsets[:, 0]
        return np.sqrt(np.maximum(squares, 0))

    def memberships(self, positions: Positions, most: int) -> sparse.csr_array:
        """Return the leaves' weights, (n_pages, n_nodes). A row sums to 1, stored best first."""
        pages, leaves, odds = self._best_leaves(positions, most, MIN_ODDS)
        weights = odds / np.bincount(pages, odds)[pages]
        starts = np.searchsorted(pages, np.arange(len(positions) + 1))
        return sparse.csr_array((weights, leaves, starts), shape=(len(positions), len(self)))

    def _best_leaves(self, positions: Positions, most: int, least_odds: float) -> LeafOdds:
        """Return each page's `most` best leaves of at least these odds, by page, best first."""
        pages, leaves, odds = self._leaf_odds(positions, least_odds)
        order = np.lexsort((leaves, -odds, pages))
        best = order[ranks_among_equals(pages[order]) < most]
        return LeafOdds(pages[best], leaves[best], odds[best])

    def _leaf_odds(self, positions: Positions, least_odds: float) -> LeafOdds:
        """Return the leaves that each page reaches with at least these odds.

        A page that lies t of the way from the nearest centre to a sibling's is read as their
        mixture, which gives the sibling odds of t / (1 - t). Odds multiply down a path and never
        rise, so a branch can be pruned at `least_odds`.
        """
        features = [level(positions) for level in self.levels[: self.depths.max()]]
        visits = {ROOT: (np.arange(len(positions)), np.ones(len(positions)))}
        for parent, children, centres, inverse_gaps in self._splits:
            pages, odds = visits.pop(parent)
            level = features[self.depths[children[0]] - 1]
            if classifier := self.classifiers.get(parent):
                margins = classifier.margins(level.for_classifier(positions)[pages])
            else:
                offsets = level.offsets_to(centres, pages)
                further = offsets - offsets.min(axis=1, keepdims=True)
                margins = np.minimum(further * inverse_gaps[offsets.argmin(axis=1)], 1)  # 1 - 2t
            shared = odds[:, None] * (1 - margins) / (1 + margins)
            for child, its_odds in zip(children, shared.T, strict=True):
                going = its_odds >= least_odds
                visits[child] = pages[going], its_odds[going]
        leaf_pages, their_odds = zip(*visits.values(), strict=True)
        leaves = np.repeat(np.array(list(visits), np.int32), list(map(len, leaf_pages)))
        return LeafOdds(np.concatenate(leaf_pages), leaves, np.concatenate(their_odds))

    @cached_property
    def _splits(self) -> list[tuple[int, np.ndarray, sparse.csr_array, np.ndarray]]:
        """Each parent with its children, their centres and 1 / their pairwise squared distances."""
        forks = []
        for parent, children in self.families():
            centres = self.centres[children]
            products = (centres @ centres.T).toarray()
            gaps = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
            forks.append((parent, children, centres, reciprocal(gaps)))
        return forks
