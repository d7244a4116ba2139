"""Regularised CCA from covariances, on the driver."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mvlib.kcca.matrices import inverse_root, top_eigenpairs


class Moments(NamedTuple):
    """Of several views' features, side by side."""

    n_rows: int
    sums: tuple[np.ndarray, ...]  # by view
    products: np.ndarray

    @classmethod
    def of(cls, views: Sequence[np.ndarray]) -> "Moments":
        features = np.hstack(views)
        sums = tuple(view.sum(axis=0, dtype=float) for view in views)
        return cls(len(features), sums, (features.T @ features).astype(float))

    def means(self) -> list[np.ndarray]:
        return [total / self.n_rows for total in self.sums]

    def covariance(self, first: int, second: int) -> np.ndarray:
        spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, self.sums)]))]
        means = self.means()
        products = self.products[spans[first], spans[second]]
        return products / self.n_rows - np.outer(means[first], means[second])


class Directions(NamedTuple):
    """For each view, directions whose projections have variance 1, and their weights."""

    directions: list[np.ndarray]  # (n_features, n_components)
    weights: list[np.ndarray]  # (n_components,) the spread that each deserves in an embedding


def solve(
    moments: Moments,
    bases: Sequence[np.ndarray | None],
    n_components: int,
    regularization: float,
    spread: np.ndarray | None = None,
) -> Directions:
    """Directions of view 0 that agree most with the other views; with no others, PCA.

    A view's `basis`, if any, takes its summed features to the kernel's own coordinates. The ridge
    is `regularization` times the view's top eigenvalue. `spread` is a weighted covariance of
    view 0 that counts beside agreement, as in the combined CCA and LSA problem of section 7.2.1.
    """
    views = range(len(bases))
    own = [moments.covariance(view, view) for view in views]
    if len(bases) == 1:
        _, axes = top_eigenpairs(_in_basis(own[0], bases[0]), n_components)
        return _standardised([axes if bases[0] is None else bases[0] @ axes], own)

    whiteners = [_whitener(own[view], bases[view], regularization) for view in views]
    crosses = [whiteners[0].T @ moments.covariance(0, view) @ whiteners[view] for view in views[1:]]
    agreement = np.mean([cross @ cross.T for cross in crosses], axis=0)
    if spread is not None:
        agreement += _in_basis(spread, whiteners[0])
    values, axes = top_eigenpairs(agreement, n_components)
    others = [whiteners[view] @ (crosses[view - 1].T @ axes) for view in views[1:]]
    return _standardised([whiteners[0] @ (axes * np.sqrt(values)), *others], own)


def _in_basis(covariance: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    return covariance if basis is None else basis.T @ covariance @ basis


def _whitener(covariance: np.ndarray, basis: np.ndarray | None, ridge: float) -> np.ndarray:
    root = inverse_root(_in_basis(covariance, basis), ridge)
    return root if basis is None else basis @ root


def _standardised(directions: list[np.ndarray], covariances: list[np.ndarray]) -> Directions:
    spreads = [
        np.sqrt(np.maximum((covariance @ columns * columns).sum(axis=0), 0))
        for columns, covariance in zip(directions, covariances, strict=True)
    ]
    scaled = [d / np.where(s > 0, s, 1) for d, s in zip(directions, spreads, strict=True)]
    return Directions(scaled, spreads)
