"""A fitted model: all that is needed to give a new item its facets."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mvlib.mpca.kernels import Sweeps
from mvlib.utils.packing import stored

# Transposing is several times quicker in pieces that stay in the cache.
TERMS_PER_COPY = 64


@stored
class TopicModel:
    omega: np.ndarray  # Ω, float32 (n_terms, n_facets): each column sums to 1
    alpha: np.ndarray  # α, float32 (n_facets,)
    entropic_weight: float = 0.0  # λ per token; 0 is the plain model
    # Saved with the model, so that it answers alike after the defaults have changed.
    sweeps: Sweeps = Sweeps()

    @property
    def n_facets(self) -> int:
        return len(self.alpha)

    @cached_property
    def by_facet(self) -> np.ndarray:
        """A contiguous copy of Ω's transpose, (n_facets, n_terms)."""
        copy = np.empty(self.omega.shape[::-1], np.float32)
        for start in range(0, len(self.omega), TERMS_PER_COPY):
            terms = slice(start, start + TERMS_PER_COPY)
            copy[:, terms] = self.omega[terms].T
        return copy

    def with_weight(self, entropic_weight: float) -> "TopicModel":
        return replace(self, entropic_weight=entropic_weight)
