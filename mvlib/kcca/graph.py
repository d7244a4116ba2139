"""The landmark graph: each row is linked to its few nearest landmarks.

With Z the links, rows summing to 1, and Δ = diag(Zᵀ1), the kernel between rows is Z Δ⁻¹ Zᵀ. It is
sparse and non-negative, and unlike a dense Gaussian kernel it keeps distant regions apart.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mvlib.kcca.kernels import Kernel
from mvlib.kcca.landmarks import choose_landmarks, count_landmarks
from mvlib.utils.matrices import (
    Matrix,
    by_chunks,
    reciprocal,
    row_sums,
    scale_rows,
    top_eigenpairs,
    unit_rows,
)
from mvlib.utils.packing import register, stored
from mvlib.utils.ranking import largest

DIFFUSION_STEPS = 4
WORD_VECTOR_RANK = 100
LANDMARKS_PER_LINK = 20  # in a small graph, more links would reach into other subjects


@register
class Linking(NamedTuple):
    """How a row is linked to landmarks."""

    n_links: int
    power: float  # a link's weight is the similarity to this power
    # Short texts share few words, so their cosine is helped by that of their words' mean vectors.
    topical_weight: float


# Even links spread tags best. Graded ones keep small subjects apart, yet join up large ones.
EVEN, GRADED = Linking(12, 1, 0.3), Linking(32, 3, 1)
GRADED_DENSE = Linking(32, 14, 0)  # the Gaussian kernel is flatter than a cosine


@stored
class LandmarkGraph:
    """A map from rows to their links Z, (n_rows, n_landmarks)."""

    kernel: Kernel
    word_vectors: np.ndarray | None = None  # (n_columns, rank); for sparse views only
    linking: Linking = EVEN

    @classmethod
    def fit(
        cls,
        sample: Matrix,
        n_landmarks: int,
        strategy: str,
        previous: Matrix | None = None,
        linking: Linking = EVEN,
    ) -> "LandmarkGraph":
        sample = sample.astype(np.float32)
        count = count_landmarks(sample, n_landmarks)
        if not sparse.issparse(sample):
            landmarks = choose_landmarks(sample, count, strategy, "rbf", previous)
            return cls(Kernel.fit("rbf", landmarks, sample), linking=linking)
        sample = unit_rows(sample)
        kernel = Kernel("linear", choose_landmarks(sample, count, strategy, "linear", previous))
        # A word's vector is the mean position of its rows on the graph of plain cosines.
        links = cls(kernel)(sample)
        projection = diffusion_map(link_gram(links), WORD_VECTOR_RANK, DIFFUSION_STEPS // 2)
        positions = unit_rows(links @ projection)
        sums = sample.T @ (positions - positions.mean(axis=0))
        return cls(kernel, scale_rows(sums, 1 / (row_sums(sample.T) + 1)), linking)

    def __call__(self, rows: Matrix) -> sparse.csr_array:
        return by_chunks(lambda chunk: _link_nearest(self._similarities(chunk), self.linking), rows)

    def _similarities(self, rows: Matrix) -> np.ndarray:
        if sparse.issparse(self.kernel.landmarks):
            rows = unit_rows(rows)
        if self.word_vectors is None:
            return self.kernel(rows)
        topics = unit_rows(rows.astype(np.float32, copy=False) @ self.word_vectors)
        similarities = topics @ self._landmark_topics
        self.kernel.add_products(rows, similarities)
        return similarities

    @cached_property
    def _landmark_topics(self) -> np.ndarray:
        topics = unit_rows(self.kernel.landmarks @ self.word_vectors)
        return self.linking.topical_weight * topics.T


def link_gram(links: sparse.csr_array) -> np.ndarray:
    """Return ZᵀZ, which adds up over blocks."""
    return (links.T.astype(float) @ links).toarray()


def diffusion_map(gram: np.ndarray, rank: int, steps: int = DIFFUSION_STEPS) -> np.ndarray:
    """Return, from ZᵀZ, the projection of links to centred coordinates after a short walk."""
    degrees = gram.sum(axis=1)
    scale = reciprocal(np.sqrt(degrees))
    centred = gram - np.outer(degrees, degrees) / max(degrees.sum(), 1)
    values, vectors = top_eigenpairs(scale[:, None] * centred * scale, rank)
    real = values > 1e-6  # the eigenvalues lie in [0, 1]; identical rows leave only rounding
    return (scale[:, None] * vectors * values**steps)[:, real].astype(np.float32, order="C")


def _link_nearest(similarities: np.ndarray, linking: Linking) -> sparse.csr_array:
    most = max(EVEN.n_links, similarities.shape[1] // LANDMARKS_PER_LINK)
    nearest, values = largest(similarities, min(linking.n_links, most))
    n_rows, count = nearest.shape
    weights = np.fmax(values, 0) ** linking.power
    weights = scale_rows(weights, reciprocal(weights.sum(axis=1)))
    starts = np.arange(n_rows + 1, dtype=np.int32) * count
    links = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), shape=similarities.shape)
    links.eliminate_zeros()
    return links
