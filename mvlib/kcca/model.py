"""A fitted kernel CCA. View 0 is the main view; the others may be missing from any row."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mvlib.engine.blocks import Matrix, Rows
from mvlib.kcca.completion import Affinity, Completion
from mvlib.kcca.features import Features
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.kernels import Kernel
from mvlib.matrices import by_chunks, dense, present, reciprocal


@dataclass(frozen=True)
class View:
    """How one view's rows become features, including the rows that miss it."""

    features: Features
    completion: Completion | None = None

    def __call__(self, rows: Matrix, main: Matrix) -> np.ndarray:
        """Missing rows are completed from the main view, or else are NaN."""
        has_view = present(rows)
        if has_view.all():
            return self.features(rows)
        known = dense(self.features(rows[np.flatnonzero(has_view)]))
        values = np.full((len(has_view), known.shape[1]), np.nan, known.dtype)
        values[has_view] = known
        if self.completion:
            values[~has_view] = self.completion(main[np.flatnonzero(~has_view)])
        return values


@dataclass(frozen=True)
class Featuriser:
    """From `linked` rows to every view's features."""

    main: Features
    others: tuple[View, ...]

    def __call__(self, rows: Rows, view: int) -> np.ndarray:
        if view == 0:
            return self.main(rows.views[0])
        return self.others[view - 1](rows.views[view], rows.views[0])


@dataclass(frozen=True)
class KernelCCA:
    graph: LandmarkGraph | None  # if given, the main view's kernel is the landmark graph's
    featuriser: Featuriser
    means: tuple[np.ndarray, ...]  # by view, as are the next two
    directions: tuple[np.ndarray, ...]
    weights: tuple[np.ndarray, ...]

    @property
    def n_views(self) -> int:
        return len(self.directions)

    @property
    def n_components(self) -> int:
        return self.directions[0].shape[1]

    @property
    def landmarks(self) -> list[Matrix | None]:
        """By view; None for one that is its own features."""
        main, others = self.graph or self.featuriser.main, self.featuriser.others
        kernels = main.kernel, *(view.features.kernel for view in others)
        return [kernel.landmarks if kernel else None for kernel in kernels]

    def variates(self, rows: Rows, views: range) -> list[np.ndarray]:
        """Projections of `linked` rows, of variance 1 in training. NaN where there are none."""
        return [by_chunks(partial(self._project, view), rows) for view in views]

    def project(self, rows: Rows) -> list[np.ndarray]:
        """The `variates` of each view that the rows come with."""
        return self.variates(linked(rows, self.graph), range(len(rows.views)))

    def correlations(self, rows: Rows) -> np.ndarray:
        """(n_views - 1, n_components): how view 0 agrees with each other, where that is real."""
        main, *others = self.project(rows)
        pairs = [present(view) for view in rows.views[1:]]
        return np.array(
            [_pearson(main[p], other[p]) for other, p in zip(others, pairs, strict=True)]
        )

    def _project(self, view: int, rows: Rows) -> np.ndarray:
        features, directions = self.featuriser(rows, view), self.directions[view]
        return features @ directions.astype(features.dtype) - self.means[view] @ directions


KCCA_CLASSES = (KernelCCA, Featuriser, View, Features, Kernel, LandmarkGraph, Completion, Affinity)


def linked(rows: Rows, graph: LandmarkGraph | None) -> Rows:
    """The rows, with the main view replaced by its links if there is a graph."""
    return Rows(rows.keys, (graph(rows.views[0]), *rows.views[1:])) if graph else rows


def _pearson(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if len(first) < 2:
        return np.zeros(first.shape[1])
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return np.clip((first * second).sum(axis=0) * reciprocal(lengths), -1, 1)
