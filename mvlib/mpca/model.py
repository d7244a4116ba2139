"""A fitted model: all that is needed to give a new item its facets."""

from dataclasses import dataclass, replace

import numpy as np

from mvlib.mpca.kernels import Sweeps

DEFAULT_SWEEPS = Sweeps()


@dataclass(frozen=True)
class Model:
    omega: np.ndarray  # Ω, float32 (n_terms, n_facets): each column sums to 1
    alpha: np.ndarray  # α, float32 (n_facets,)
    entropic_weight: float = 0.0  # λ per token; 0 is the plain model
    # Saved with the model, so that it answers alike after the defaults have changed.
    sweeps: tuple[int, ...] = DEFAULT_SWEEPS

    @property
    def n_facets(self) -> int:
        return len(self.alpha)

    def with_weight(self, entropic_weight: float) -> "Model":
        return replace(self, entropic_weight=entropic_weight)
