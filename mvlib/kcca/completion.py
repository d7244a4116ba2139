"""Completing a partial view from the main one (sections 4 and 7.1 of the paper).

The paper's A_m = -(L_mm)⁻¹ L_mc A_c needs the Laplacian of all pages. For a kernel Φ G⁻¹ Φᵀ with
degrees D it equals D_m⁻¹ Φ_m (G - Φ_mᵀ D_m⁻¹ Φ_m)⁻¹ Φ_cᵀ A_c, which takes only landmark-sized sums.
The subscripts are c for complete rows and m for those that miss the view.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from mvlib.engine import Shards
from mvlib.engine.blocks import sum_by_chunks
from mvlib.kcca.features import Features
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.views import Views
from mvlib.utils.matrices import (
    Matrix,
    dense,
    present,
    product,
    reciprocal,
    scale_rows,
    squared_norms,
    unit_rows,
)
from mvlib.utils.packing import stored

# A walk on the graph stops with this probability per step, so it ends even if no row is complete.
LEAK = 0.01


class CompletionSums(NamedTuple):
    n_complete: int
    values: np.ndarray  # ΣA_c
    squares: float  # Σ|A_c|²
    complete: np.ndarray  # Φ_cᵀ1
    cross: np.ndarray  # Φ_cᵀA_c
    missing: np.ndarray  # Φ_mᵀD⁻¹Φ_m


@stored
class Affinity:
    """The kernel along which values spread. Without a `source`, main rows are graph links."""

    source: LandmarkGraph | Features | None
    column_sums: np.ndarray  # Φᵀ1

    @classmethod
    def fit(cls, shards: Shards[Views], source: LandmarkGraph | Features | None) -> "Affinity":
        return cls(source, shards.sum(sum_by_chunks, _column_sums, source))

    @property
    def is_graph(self) -> bool:
        return not isinstance(self.source, Features)

    def factor(self, main: Matrix) -> tuple[Any, Any]:
        """Return (Φ, D⁻¹Φ). A row without a positive degree is connected to nothing."""
        phi = self.source(main) if self.source else main
        return phi, phi if self.is_graph else scale_rows(phi, reciprocal(phi @ self.column_sums))

    def system(self, sums: CompletionSums, leak: float) -> np.ndarray:
        """Return the linear system's matrix, G - Φ_mᵀD⁻¹Φ_m, with the leak added."""
        inner = self.column_sums if self.is_graph else np.ones(len(self.column_sums))
        # An unused landmark gets an equation of its own.
        return np.diag(np.where(inner > 0, (1 + leak) * inner, 1)) - sums.missing


@stored
class Completion:
    """A map from main rows to the values that they would have in the partial view."""

    affinity: Affinity
    solution: np.ndarray  # (n_landmarks, n_values)
    mean: np.ndarray
    length: float | None  # if given, completed rows lie this far from the mean

    @classmethod
    def solve(
        cls, affinity: Affinity, sums: CompletionSums, rescale: bool, leak: float = LEAK
    ) -> "Completion":
        """Solve the system. Averaging shrinks rows towards the mean, which `rescale` undoes."""
        mean = sums.values / sums.n_complete
        centred = sums.cross - np.outer(sums.complete, mean)
        solution = linalg.lu_solve(linalg.lu_factor(affinity.system(sums, leak)), centred)
        length = float(np.sqrt(max(sums.squares / sums.n_complete - mean @ mean, 0)))
        return cls(affinity, np.ascontiguousarray(solution), mean, length if rescale else None)

    def __call__(self, main: Matrix) -> np.ndarray:
        centred = product(self.affinity.factor(main)[1], self.solution)
        if self.length is None:
            centred += self.mean.astype(centred.dtype)
            return centred
        # What is only rounding has no direction worth rescaling.
        centred[squared_norms(centred) < (1e-6 * self.length) ** 2] = 0
        return self.mean + self.length * unit_rows(centred)


def completion_sums(
    shards: Shards[Views], affinity: Affinity, view: str, values_of: Callable[[Matrix], Matrix]
) -> CompletionSums:
    """Compute the sums in one pass. A_c is `values_of` the rows that are present in `view`."""
    # Products of links stay sparse until they are all added.
    sums = shards.sum(sum_by_chunks, _chunk_sums, affinity, view, values_of)
    return sums._replace(cross=dense(sums.cross), missing=dense(sums.missing))


def _column_sums(rows: Views, source: LandmarkGraph | Features | None) -> np.ndarray:
    return (source(rows.main) if source else rows.main).astype(float).sum(axis=0)


def _chunk_sums(
    rows: Views, affinity: Affinity, view: str, values_of: Callable[[Matrix], Matrix]
) -> CompletionSums:
    phi, walk = (factor.astype(float) for factor in affinity.factor(rows.main))
    has_view = present(rows.views[view])
    complete, missing = np.flatnonzero(has_view), np.flatnonzero(~has_view)
    values = values_of(rows.views[view][complete]).astype(float)
    return CompletionSums(
        n_complete=len(complete),
        values=values.sum(axis=0),
        squares=squared_norms(values).sum(),
        complete=phi[complete].sum(axis=0),
        cross=phi[complete].T @ values,
        missing=phi[missing].T @ walk[missing],
    )
