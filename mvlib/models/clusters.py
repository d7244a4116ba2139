"""The model of clusters: k-means centres in the pages' embedding space."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.clustering import kmeans, profiles
from mvlib.clustering.positions import UNASSIGNED, Positions, by_language
from mvlib.clustering.scores import score_clusters
from mvlib.engine import Shards
from mvlib.features.views import TagView, TextView
from mvlib.models.base import Fitted, Placement
from mvlib.models.embedded import EmbeddedCorpus, EmbeddingModel, count_by_label, positions_of
from mvlib.models.matching import FIRST_FIT, Overlap, Previous, steady_count
from mvlib.models.registry import CLUSTERS
from mvlib.preprocess.corpus import Corpus
from mvlib.settings.cluster import ClusterModelSettings
from mvlib.sources.pages import Pages
from mvlib.utils.matrices import group_sums, one_hot
from mvlib.utils.packing import stored

# A small language is not split into clusters with less than this share of all pages.
MIN_CLUSTER_SHARE = 0.01


@dataclass(frozen=True)
class ClusterPlacement(Placement):
    strength: np.ndarray
    points: Any

    @classmethod
    def of(cls, positions: Positions, centres: np.ndarray) -> Self:
        cluster, _, strength = kmeans.assign_usable(positions, centres)
        return cls(positions.keys, cluster, strength.astype(np.float32), positions.points)

    def assignments(self, groups: pa.Table) -> pa.Table:
        columns = {"cluster": self.ids(groups), "name": self.of_group(groups["name"])}
        strength = self.strength * (1 if self.familiarity is None else self.familiarity)
        return pa.table(columns | {"strength": strength, "status": self.statuses()})

    def embeddings(self, centres: np.ndarray) -> tuple[np.ndarray, pa.Table]:
        """Return dense positions as they are, and sparse ones' dot products with the centres."""
        points = self.points @ centres.T if sparse.issparse(self.points) else self.points
        offsets = np.arange(len(self) + 1, dtype=np.int32) * points.shape[1]
        vectors = pa.ListArray.from_arrays(offsets, points.astype(np.float32).ravel())
        return np.arange(len(self)), pa.table({"vector": vectors})


@stored
class ClusterModel(EmbeddingModel):
    kind = CLUSTERS
    centres: np.ndarray  # (n_clusters, n_dimensions)

    @classmethod
    def fit(
        cls, corpus: Corpus, settings: ClusterModelSettings, previous: Previous = FIRST_FIT
    ) -> Fitted:
        embedded = EmbeddedCorpus(corpus, settings, previous, with_words=False)
        choices, overlap = _find_centres(embedded, settings, previous)
        stats = embedded.training.sum(_stats, choices, embedded.text, embedded.tags)
        totals = embedded.positions.sum(_totals, choices)
        words = {"terms": embedded.text.names, "tags": embedded.tags.names}
        clusters, *alternatives = (
            profiles.describe_clusters(
                own, sizes, strengths, words, by_language(centres, embedded.languages)
            )
            for own, (sizes, strengths), centres in zip(stats, totals, choices, strict=True)
        )
        others = [table.select(["name", "size"]).to_pylist() for table in alternatives]
        embedded.metrics["alternatives"] = others
        new_model = partial(cls, settings.model_dump(), centres=choices[0])
        place = partial(ClusterPlacement.of, centres=choices[0])
        return embedded.fitted(new_model, place, clusters, overlap, stats[0].typical)

    def find_groups(self, cleaned: pa.Table) -> ClusterPlacement:
        return ClusterPlacement.of(positions_of(cleaned, self.space), self.centres)

    def detail_rows(self) -> Callable[[Any], tuple[np.ndarray, pa.Table]]:
        return partial(ClusterPlacement.embeddings, centres=self.centres)

    def evaluate(self, pages: Pages, placed: Shards[tuple[pa.Table, Any]]) -> dict[str, Any]:
        metrics, by_label = count_by_label(pages, placed, len(self.groups))
        metrics["clusters"] = len(self.groups)
        return metrics if by_label is None else metrics | score_clusters(by_label)


def _find_centres(
    embedded: EmbeddedCorpus, settings: ClusterModelSettings, previous: Previous
) -> tuple[list[np.ndarray], Overlap | None]:
    """Return the centres, then a coarser and a finer choice if k was not given.

    The overlap is between the previous model's clusters and the new ones.
    """
    sample, seed = embedded.sample(settings.k or 1), settings.seed
    old = embedded.groups_in(previous.model, sample) if previous.model else None
    start = old if previous.warm_start else None
    n_previous = None if start is None else len(np.unique(start[start != UNASSIGNED]))
    k = settings.k or steady_count(_estimate_k(sample.points, embedded.languages), n_previous)
    fit = partial(kmeans.fit_kmeans, embedded.usable, embedded.n_usable, sample, k, seed, start)
    choices = [centres := previous.checkpoints.remember("centres", fit)]
    for other in () if settings.k else (k // 2, 2 * k):
        if 1 < other <= len(sample):
            best = kmeans.best_of_restarts(sample, other, seed, restarts=3)[0]
            choices.append(kmeans.largest_first(best, sample.points))
    if old is None:
        return choices, None
    new = one_hot(kmeans.assign(sample.points, centres).cluster, len(centres))
    return choices, Overlap.of(one_hot(old, len(previous.model.groups)), new)


def _estimate_k(points: Any, languages: list[str]) -> float:
    """Estimate k. Languages that are kept apart each add their own subjects, if large enough."""
    if not languages:
        return kmeans.estimate_k(points)
    apart = (points[shares > 0] for shares in by_language(points, languages).values())
    limit = MIN_CLUSTER_SHARE * len(points)
    return sum(min(kmeans.estimate_k(own), max(len(own) / limit, 1)) for own in apart if len(own))


def _stats(
    block: tuple[pa.Table, Positions], choices: list[np.ndarray], text: TextView, tags: TagView
) -> tuple[profiles.ClusterStats, ...]:
    pages, positions = block
    uses = profiles.weighted_occurrences(pages, {"terms": text.count, "tags": tags.count})
    return tuple(
        profiles.cluster_stats(
            pages, *kmeans.assign_usable(positions, centres)[:2], len(centres), uses
        )
        for centres in choices
    )


def _totals(positions: Positions, choices: list[np.ndarray]) -> tuple[Any, ...]:
    """Return each cluster's size and summed strength, for each choice of centres."""
    totals = []
    for centres in choices:
        cluster, _, strength = kmeans.assign_usable(positions, centres)
        sizes = np.bincount(cluster[cluster != UNASSIGNED], minlength=len(centres))
        totals.append((sizes, group_sums(strength, cluster, len(centres))))
    return tuple(totals)
