"""How each level of the tree sees pages.

The embedding's strong coordinates tell broad subjects apart. Narrow ones differ in its weak
coordinates, and the narrowest, such as mail clients and mail filters, only in their words.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mvlib.engine.blocks import Rows
from mvlib.kcca.matrices import unit_rows

# By level: how much of the coordinates' difference in spread is undone, and the words' weight.
LEVELS = (0, 0), (0.5, 1), (1, 3)
# No coordinate is magnified as if its spread were below this share of the widest.
MIN_SPREAD = 0.02


@dataclass(frozen=True)
class Lens:
    """Call it with positions for sparse rows: the embedding's coordinates, then the words."""

    scales: np.ndarray
    word_weight: float

    def __call__(self, positions: Rows) -> sparse.csr_array:
        points, _, words = positions.views
        words = self.word_weight * words if self.word_weight else sparse.csr_array(words.shape)
        parts = [sparse.csr_array(self.coordinates(points)), words]
        return sparse.hstack(parts, format="csr", dtype=float)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return unit_rows(points * self.scales)


def fit_lenses(points: np.ndarray, n_levels: int) -> tuple[Lens, ...]:
    spreads = points.std(axis=0, dtype=float)
    spreads = (spreads / (spreads.max() or 1) + MIN_SPREAD).astype(np.float32)
    levels = (LEVELS[min(level, len(LEVELS) - 1)] for level in range(n_levels))
    return tuple(Lens(spreads**-whitening, word_weight) for whitening, word_weight in levels)
