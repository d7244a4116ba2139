"""A fitted kernel CCA between a main view and side views, which any row may lack."""

from functools import partial

import numpy as np

from mvlib.kcca.completion import Completion
from mvlib.kcca.features import Features
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.views import MAIN, Views
from mvlib.utils.matrices import Matrix, by_chunks, dense, present, reciprocal
from mvlib.utils.packing import stored


@stored
class SideFeatures:
    """A map from a side view's rows to features, which also covers rows that lack the view."""

    features: Features
    completion: Completion | None = None

    def __call__(self, rows: Matrix, main: Matrix) -> np.ndarray:
        """Return (n_rows, n_features). Missing rows are completed from `main`, or else are NaN."""
        has_view = present(rows)
        if has_view.all():
            return self.features(rows)
        known = dense(self.features(rows[np.flatnonzero(has_view)]))
        values = np.full((len(has_view), known.shape[1]), np.nan, known.dtype)
        values[has_view] = known
        if self.completion:
            values[~has_view] = self.completion(main[np.flatnonzero(~has_view)])
        return values


@stored
class Featuriser:
    """A map from `linked` rows to the features of any of their views."""

    main: Features
    sides: dict[str, SideFeatures]

    def __call__(self, rows: Views, view: str) -> np.ndarray:
        if view == MAIN:
            return self.main(rows.main)
        return self.sides[view](rows.views[view], rows.main)


@stored
class KernelCCA:
    graph: LandmarkGraph | None  # if given, the main view's kernel is the landmark graph's
    featuriser: Featuriser
    means: dict[str, np.ndarray]  # by view, (n_features,)
    directions: dict[str, np.ndarray]  # (n_features, n_components)
    weights: dict[str, np.ndarray]  # (n_components,)

    @property
    def n_components(self) -> int:
        return self.directions[MAIN].shape[1]

    def landmarks(self, view: str) -> Matrix | None:
        """Return a view's landmarks, or None if its rows are their own features."""
        main, sides = self.graph or self.featuriser.main, self.featuriser.sides
        kernel = main.kernel if view == MAIN else sides[view].features.kernel
        return kernel.landmarks if kernel else None

    def variates(self, rows: Views, view: str) -> np.ndarray:
        """Project one view of `linked` rows, to variance 1 in training; NaN where it is missing."""
        return by_chunks(partial(self._project, view), rows)

    def project(self, rows: Views) -> Views:
        """Return the `variates` of each view that the rows come with."""
        links = linked(rows, self.graph)
        return Views(rows.keys, {view: self.variates(links, view) for view in rows.views})

    def correlations(self, rows: Views) -> dict[str, np.ndarray]:
        """Correlate each side view's components with the main one's, on rows that have both."""
        variates = self.project(rows)
        pairs = {view: present(matrix) for view, matrix in rows.sides.items()}
        return {v: _pearson(variates.main[p], variates.views[v][p]) for v, p in pairs.items()}

    def _project(self, view: str, rows: Views) -> np.ndarray:
        features, directions = self.featuriser(rows, view), self.directions[view]
        return features @ directions.astype(features.dtype) - self.means[view] @ directions


def linked(rows: Views, graph: LandmarkGraph | None) -> Views:
    """Replace the main view by its links to the landmarks, if there is a graph."""
    return rows.with_main(graph(rows.main)) if graph else rows


def _pearson(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if len(first) < 2:
        return np.zeros(first.shape[1])
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return np.clip((first * second).sum(axis=0) * reciprocal(lengths), -1, 1)
