"""Regularised CCA from covariances, on the driver."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mvlib.csr import product
from mvlib.matrices import dense, inverse_root, top_eigenpairs


class Moments(NamedTuple):
    """Of several views' features."""

    n_rows: int
    sums: tuple[np.ndarray, ...]
    squares: tuple[np.ndarray, ...]  # FᵀF of each view
    crosses: tuple[np.ndarray, ...]  # FᵀF₀ of each view but the first

    @classmethod
    def of(cls, views: Sequence[Any]) -> "Moments":
        """Products of centred, dense features keep their precision; see `widened`."""
        exact = [view.astype(float) if sparse.issparse(view) else view for view in views]
        sums = tuple(view.sum(axis=0, dtype=float) for view in exact)
        squares = tuple(view.T @ view for view in exact)
        return cls(
            len(views[0]), sums, squares, tuple(product(view.T, views[0]) for view in views[1:])
        )

    def widened(self) -> "Moments":
        """Dense and in float64, for adding up over any number of blocks."""
        squares, crosses = (
            tuple(dense(p).astype(float) for p in products) for products in self[2:]
        )
        return self._replace(squares=squares, crosses=crosses)

    def means(self) -> list[np.ndarray]:
        return [total / self.n_rows for total in self.sums]

    def covariance(self, view: int) -> np.ndarray:
        return self._centred(self.squares[view], view, view)

    def cross_covariance(self, view: int) -> np.ndarray:
        """Between view 0 and `view`."""
        return self._centred(self.crosses[view - 1].T, 0, view)

    def _centred(self, products: np.ndarray, first: int, second: int) -> np.ndarray:
        means = self.means()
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
    own = [moments.covariance(view) for view in views]
    if len(bases) == 1:
        _, axes = top_eigenpairs(_in_basis(own[0], bases[0]), n_components)
        return _standardised([axes if bases[0] is None else bases[0] @ axes], own)

    whiteners = [_whitener(own[view], bases[view], regularization) for view in views]
    crosses = [
        whiteners[0].T @ moments.cross_covariance(view) @ whiteners[view] for view in views[1:]
    ]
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
