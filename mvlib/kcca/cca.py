"""Regularised CCA from covariances, on the driver."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mvlib.kcca.views import MAIN, sides_of
from mvlib.utils.matrices import dense, inverse_root, product, top_eigenpairs

ByView = dict[str, np.ndarray]


class Moments(NamedTuple):
    """Sums over the features F of each view. Those of disjoint blocks add up."""

    n_rows: int
    sums: ByView
    squares: ByView  # FᵀF
    crosses: ByView  # FᵀF_main, of each side view

    @classmethod
    def of(cls, features: dict[str, Any]) -> "Moments":
        """Sum in the features' own precision, which suffices once they are centred."""
        main = features[MAIN]
        exact = {v: f.astype(float) if sparse.issparse(f) else f for v, f in features.items()}
        sums = {view: f.sum(axis=0, dtype=float) for view, f in exact.items()}
        squares = {view: f.T @ f for view, f in exact.items()}
        crosses = {view: product(f.T, main) for view, f in sides_of(features).items()}
        return cls(len(main), sums, squares, crosses)

    def widened(self) -> "Moments":
        """Make the products dense float64, for adding up over any number of blocks."""
        squares, crosses = (
            {view: dense(matrix).astype(float) for view, matrix in products.items()}
            for products in (self.squares, self.crosses)
        )
        return self._replace(squares=squares, crosses=crosses)

    def means(self) -> ByView:
        return {view: total / self.n_rows for view, total in self.sums.items()}

    def covariance(self, view: str) -> np.ndarray:
        mean = self.means()[view]
        return self.squares[view] / self.n_rows - np.outer(mean, mean)

    def cross_covariance(self, view: str) -> np.ndarray:
        """Return the covariance of the main view's features (rows) with a side view's."""
        means = self.means()
        return self.crosses[view].T / self.n_rows - np.outer(means[MAIN], means[view])


def solve(
    moments: Moments,
    bases: Mapping[str, np.ndarray | None],
    n_components: int,
    regularization: float,
    extra_covariance: np.ndarray | None = None,
) -> tuple[ByView, ByView]:
    """Find the main view's directions that agree most with the side views; with none, do PCA.

    Returns each view's directions, (n_features, n_components), and their weights in an embedding.
    A view's basis, if any, takes its summed features to the kernel's own coordinates. The ridge
    is `regularization` times the view's top eigenvalue. `extra_covariance`, a weighted one of the
    main view, counts beside agreement, as in the combined CCA and LSA of section 7.2.1.
    """
    own = {view: moments.covariance(view) for view in moments.sums}
    if not moments.crosses:
        basis = bases.get(MAIN)
        _, axes = top_eigenpairs(_in_basis(own[MAIN], basis), n_components)
        return _standardised({MAIN: axes if basis is None else basis @ axes}, own)

    whiteners = {view: _whitener(own[view], bases.get(view), regularization) for view in own}
    crosses = {
        view: whiteners[MAIN].T @ moments.cross_covariance(view) @ whiteners[view]
        for view in moments.crosses
    }
    agreement = np.mean([cross @ cross.T for cross in crosses.values()], axis=0)
    if extra_covariance is not None:
        agreement += _in_basis(extra_covariance, whiteners[MAIN])
    values, axes = top_eigenpairs(agreement, n_components)
    sides = {view: whiteners[view] @ (cross.T @ axes) for view, cross in crosses.items()}
    return _standardised({MAIN: whiteners[MAIN] @ (axes * np.sqrt(values))} | sides, own)


def _in_basis(covariance: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    return covariance if basis is None else basis.T @ covariance @ basis


def _whitener(covariance: np.ndarray, basis: np.ndarray | None, ridge: float) -> np.ndarray:
    root = inverse_root(_in_basis(covariance, basis), ridge)
    return root if basis is None else basis @ root


def _standardised(directions: ByView, covariances: ByView) -> tuple[ByView, ByView]:
    deviations = {
        view: np.sqrt(np.maximum((covariances[view] @ columns * columns).sum(axis=0), 0))
        for view, columns in directions.items()
    }
    scaled = {view: directions[view] / np.where(s > 0, s, 1) for view, s in deviations.items()}
    return scaled, deviations
