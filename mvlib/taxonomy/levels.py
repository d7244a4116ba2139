"""The features of pages at each level of the tree.

The embedding's strong coordinates tell broad subjects apart. Narrow ones differ in its weak
coordinates, and the narrowest, such as mail clients and mail filters, only in their words.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from mvlib.clustering.positions import Positions
from mvlib.utils.jit import vectorised
from mvlib.utils.matrices import Csr, group_sums, squared_norms, top_eigenpairs, unit_rows
from mvlib.utils.packing import stored

# By level: how much of the coordinates' difference in spread is undone, and the words' weight.
LEVELS = (0, 0), (0.5, 0.5), (1, 0.7)
# No coordinate is magnified as if its spread were below this share of the widest.
MIN_SPREAD = 0.02
SPARE_DIRECTIONS, POWER_STEPS = 10, 9


@dataclass(frozen=True)
class LevelFeatures:
    """Pages' features at one level. A row is the dense coordinates and then the sparse words."""

    coordinates: np.ndarray
    words: sparse.csr_array

    def squared_norms(self) -> np.ndarray:
        return squared_norms(self.coordinates.astype(float)) + squared_norms(self.words)

    def group_sums(self, groups: np.ndarray, n_groups: int) -> sparse.csr_array:
        parts = self.coordinates.astype(float), self.words
        sums = [sparse.csr_array(group_sums(part, groups, n_groups)) for part in parts]
        return sparse.hstack(sums, format="csr")

    def components(self, count: int, seed: int) -> np.ndarray:
        """Project the uncentred rows on their `count` top directions, by subspace iteration."""
        coordinates, words = self.coordinates, self.words.astype(np.float32)
        words = words[:, np.flatnonzero(np.bincount(words.indices))]
        shape = len(coordinates), count + SPARE_DIRECTIONS
        image = np.random.default_rng(seed).standard_normal(shape, np.float32)
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(image)[0]
            image = coordinates @ (coordinates.T @ basis) + words @ (words.T @ basis)
        values, vectors = top_eigenpairs(basis.T @ image, count)
        return (basis @ vectors * np.sqrt(values)).astype(np.float32)

    def for_classifier(self, positions: Positions) -> Positions:
        """Return the pages' counts, with this level's coordinates."""
        return replace(positions, points=self.coordinates, words=None)

    def nearest(self, centres: sparse.csr_array) -> np.ndarray:
        return self.offsets_to(centres, np.arange(len(self.coordinates))).argmin(axis=1)

    def offsets_to(self, centres: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
        """Return squared distances, (n_rows, n_centres), less each row's squared length."""
        offsets, buffer = np.empty((len(rows), centres.shape[0])), np.zeros(centres.shape[1])
        _fill_offsets(rows, self.coordinates, self._words, Csr.of(centres, float), buffer, offsets)
        return offsets

    @cached_property
    def _words(self) -> Csr:
        return Csr.of(self.words, float)


@stored
class LevelWeights:
    """A map from positions to one level's features, which weights coordinates and words."""

    scales: np.ndarray
    word_weight: float

    def __call__(self, positions: Positions) -> LevelFeatures:
        points, words = positions.points, positions.words
        assert words is not None
        words = self.word_weight * words if self.word_weight else sparse.csr_array(words.shape)
        return LevelFeatures(unit_rows(points * self.scales), words.astype(float))


def fit_levels(points: np.ndarray, n_levels: int, n_languages: int = 0) -> tuple[LevelWeights, ...]:
    """Weigh the levels of subjects. If the last coordinates are languages, those come first."""
    is_language = np.arange(points.shape[1]) >= points.shape[1] - n_languages
    spreads = points.std(axis=0, dtype=float) * ~is_language
    spreads = (spreads / (spreads.max() or 1) + MIN_SPREAD).astype(np.float32)
    levels = (LEVELS[min(level, len(LEVELS) - 1)] for level in range(n_levels))
    subjects = (LevelWeights(spreads**-power * ~is_language, weight) for power, weight in levels)
    languages = [LevelWeights(is_language.astype(np.float32), 0)] if n_languages else []
    return (*languages, *subjects)


@vectorised
def _fill_offsets(
    rows: np.ndarray,
    coordinates: np.ndarray,
    words: Csr,
    centres: Csr,
    buffer: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Fill `offsets`, expanding each centre in turn into `buffer`, which starts and ends as 0."""
    width = coordinates.shape[1]
    of_words = buffer[width:]
    for centre in range(offsets.shape[1]):
        entries, square = range(centres.starts[centre], centres.starts[centre + 1]), 0.0
        for entry in entries:
            buffer[centres.columns[entry]] = centres.values[entry]
            square += centres.values[entry] * centres.values[entry]
        for place in range(len(rows)):
            row, product = rows[place], 0.0
            for column in range(width):
                product += coordinates[row, column] * buffer[column]
            for cell in range(words.starts[row], words.starts[row + 1]):
                product += words.values[cell] * of_words[words.columns[cell]]
            offsets[place, centre] = square - 2 * product
        for entry in entries:
            buffer[centres.columns[entry]] = 0
