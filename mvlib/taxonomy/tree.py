"""A tree of centres, and the way of a page down it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mvlib.engine.blocks import Rows
from mvlib.kcca.matrices import by_chunks, reciprocal, squared_norms
from mvlib.taxonomy.lenses import Lens

ROOT = -1  # the parent of the top level; it is no node itself
# A leaf is listed for a page if it has this share of the best leaf's weight.
MIN_ODDS = 1 / 3


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered from 0 in reading order: each is followed by those below it."""

    parents: np.ndarray  # (n_nodes,)
    centres: sparse.csr_array  # a row per node, as seen through the lens of its level
    lenses: tuple[Lens, ...]

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def paths(self) -> list[list[int]]:
        """For each node, the nodes from the top level down to itself."""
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

    def children(self, node: int) -> np.ndarray:
        return np.flatnonzero(self.parents == node)

    def leaves_below(self, node: int) -> np.ndarray:
        return self.leaves[[node == ROOT or node in self.paths[leaf] for leaf in self.leaves]]

    def ancestors(self, depth: int) -> np.ndarray:
        """Each node's ancestor at this depth; itself, if it lies higher."""
        return np.array([path[:depth][-1] for path in self.paths])

    def families(self) -> Iterator[tuple[int, np.ndarray]]:
        """(parent, its children), from the top down."""
        for parent in np.unique(self.parents):
            yield parent, self.children(parent)

    def descend(self, positions: Rows) -> np.ndarray:
        """The leaf that each page reaches by always taking the nearest child."""
        return by_chunks(lambda some: self.leaves[self._odds(some).argmax(axis=1)], positions)

    def distances(self, positions: Rows, nodes: np.ndarray) -> np.ndarray:
        """From each page to its node's centre."""
        squares = np.zeros(len(nodes))
        for node in np.unique(nodes):
            members = np.flatnonzero(nodes == node)
            seen = self.lenses[self.depths[node] - 1](positions[members])
            squares[members] = squared_norms(seen) + offsets_to(self.centres[[node]], seen)[:, 0]
        return np.sqrt(np.maximum(squares, 0))

    def memberships(self, positions: Rows, most: int) -> sparse.csr_array:
        """(n_pages, n_nodes) weights of the leaves. A row sums to 1, and is stored best first."""

        def best(chunk: Rows) -> np.ndarray:
            odds = self._odds(chunk)
            order = np.argsort(-odds, axis=1, kind="stable")[:, :most]
            return np.stack([self.leaves[order], np.take_along_axis(odds, order, 1)], axis=1)

        leaves, odds = by_chunks(best, positions).transpose(1, 0, 2)
        listed = odds >= MIN_ODDS
        weights = odds / odds.sum(axis=1, where=listed, keepdims=True)
        starts = np.append(0, listed.sum(axis=1).cumsum())
        cells = weights[listed], leaves[listed].astype(np.int32), starts
        return sparse.csr_array(cells, shape=(len(positions), len(self)))

    def _odds(self, positions: Rows) -> np.ndarray:
        """(n_pages, n_leaves) each leaf's weight, where the best has 1.

        A page that lies t of the way from the nearest centre to a sibling's is read as their
        mixture, which gives the sibling odds of t / (1 - t). Odds multiply down a path.
        """
        offsets = np.empty((len(positions), len(self)))
        for depth, lens in enumerate(self.lenses[: self.depths.max()], 1):
            level = np.flatnonzero(self.depths == depth)
            offsets[:, level] = offsets_to(self.centres[level], lens(positions))
        odds = np.ones((len(positions), len(self) + 1))  # the last column is the root's
        for parent, children in self.families():
            among, centres = offsets[:, children], self.centres[children]
            gaps = offsets_to(centres, centres) + squared_norms(centres)[:, None]
            further = among - among.min(axis=1, keepdims=True)
            margins = np.minimum(further * reciprocal(gaps)[among.argmin(axis=1)], 1)  # 1 - 2t
            odds[:, children] = odds[:, [parent]] * (1 - margins) / (1 + margins)
        return odds[:, self.leaves]


def offsets_to(centres: sparse.csr_array, seen: sparse.csr_array) -> np.ndarray:
    """(n_rows, n_centres) squared distances, less each row's squared length."""
    used = np.unique(centres.indices)
    return squared_norms(centres) - 2 * (seen[:, used] @ centres[:, used].T.toarray())
