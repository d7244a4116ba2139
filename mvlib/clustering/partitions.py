"""The two rules that give a page its cluster: the nearest centre, and a classifier."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mvlib.clustering import kmeans
from mvlib.clustering.positions import UNASSIGNED, Positions
from mvlib.kcca.kernels import Kernel
from mvlib.utils.matrices import by_chunks, group_means, reciprocal, row_sums, squared_norms
from mvlib.utils.packing import register, stored

# The pseudo-count of every word in every cluster.
SMOOTHING = 0.1
LEAST_MARGIN = 1e-4  # keeps a page's best cluster apart from all others


@register
class Trust(NamedTuple):
    """How far a classifier goes by a page's position rather than by its words."""

    weight: float  # in nats, for each unit of squared distance from a centre
    reach: float  # no words move a page to a centre that is this much further than the nearest


@stored
class NearestCentre:
    centres: np.ndarray  # (n_clusters, n_dimensions)

    def __call__(self, positions: Positions) -> kmeans.Assignment:
        return kmeans.assign_usable(positions, self.centres)


@stored
class Classifier:
    """Naive Bayes on a page's words, times a Gaussian around each cluster's centre."""

    centres: np.ndarray  # (n_clusters, n_dimensions)
    word_gains: Kernel  # a landmark per cluster: each word's log-likelihood, over an absent one's
    word_costs: np.ndarray  # (n_clusters,) an absent word's negative log-likelihood
    priors: np.ndarray  # (n_clusters,) in nats
    trust: Trust
    usual_leads: np.ndarray | None = None  # (n_clusters, n_clusters), from `calibrated`

    @classmethod
    def fit(cls, pages: Positions, memberships: sparse.csr_array, trust: Trust) -> Self:
        """Fit to the pages' weights in each cluster, (n_pages, n_clusters)."""
        members = memberships.T.tocsr().astype(np.float32)
        sizes, uses = row_sums(members), members @ pages.counts
        n_known = np.count_nonzero(np.bincount(uses.indices))
        costs = np.log(row_sums(uses) / SMOOTHING + max(n_known, 1))
        centres = members @ pages.points * reciprocal(sizes)[:, None]
        gains = Kernel("linear", (uses / SMOOTHING).astype(np.float32).log1p())
        return cls(centres, gains, costs, np.log(sizes + 1e-9), trust)

    def __call__(self, positions: Positions) -> kmeans.Assignment:
        def best_and_strength(pages: Positions) -> np.ndarray:
            margins = np.pad(self.margins(pages), ((0, 0), (0, 1)), constant_values=1)
            return np.column_stack([margins.argmin(axis=1), np.partition(margins, 1)[:, 1]])

        best, strength = by_chunks(best_and_strength, positions).T
        cluster, usable = best.astype(np.int32), positions.is_usable
        distance = np.sqrt(squared_norms(positions.points - self.centres[cluster]))
        cluster[~usable] = UNASSIGNED
        return kmeans.Assignment(cluster, distance, strength * usable)

    def predict(self, pages: Positions) -> np.ndarray:
        return self.scores(pages).argmax(axis=1)

    def scores(self, pages: Positions) -> np.ndarray:
        """Return log-likelihoods, (n_pages, n_clusters), which are -inf out of reach."""
        return within_reach(*self._likelihoods(pages), self.trust)

    def margins(self, pages: Positions) -> np.ndarray:
        """Return the best cluster's lead over each one, from 0 to 1, which is its usual lead."""
        assert self.usual_leads is not None
        best, leads = self._leads(pages)
        margins = np.clip(leads / self.usual_leads[best], LEAST_MARGIN, 1)
        margins[np.arange(len(best)), best] = 0
        return margins

    def calibrated(self, pages: Positions) -> Self:
        """Learn each cluster's mean lead over each other, from the pages that it wins."""
        best, leads = self._leads(pages)
        means = group_means(leads, best, len(self.centres))
        return replace(self, usual_leads=np.where(means > 0, means, 1))

    def reduced_to(self, clusters: np.ndarray) -> Self:
        """Keep these clusters, in this order. The result is not yet calibrated."""
        gains = Kernel("linear", self.word_gains.landmarks[clusters])
        parts = self.centres[clusters], gains, self.word_costs[clusters], self.priors[clusters]
        return type(self)(*parts, self.trust)

    def _likelihoods(self, pages: Positions) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-likelihoods, whether in reach or not, and the `detours`."""
        counts, further = pages.counts, detours(pages.points, self.centres)
        of_words = self.word_gains(counts) - np.outer(counts @ self._is_known, self.word_costs)
        return of_words + self.priors - self.trust.weight * further, further

    def _leads(self, pages: Positions) -> tuple[np.ndarray, np.ndarray]:
        """Return each page's best cluster, and its log-odds against each cluster.

        Words depend on each other, so the evidence counts as growing with the root of their number.
        """
        scores, further = self._likelihoods(pages)
        best = within_reach(scores, further, self.trust).argmax(axis=1)
        leads = np.take_along_axis(scores, best[:, None], axis=1) - scores
        return best, leads / np.sqrt(row_sums(pages.counts) + 1)[:, None]

    @cached_property
    def _is_known(self) -> np.ndarray:
        gains = self.word_gains.landmarks
        return np.bincount(gains.indices, minlength=gains.shape[1]).clip(max=1).astype(np.float32)


Partition = NearestCentre | Classifier


def detours(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return each point's squared distance to each centre, less that to the nearest."""
    squares = kmeans.offsets(points, centres)
    return squares - squares.min(axis=1, keepdims=True)


def within_reach(scores: np.ndarray, further: np.ndarray, trust: Trust) -> np.ndarray:
    return np.where(further > trust.reach, -np.inf, scores)
