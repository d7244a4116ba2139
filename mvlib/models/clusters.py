"""The model of clusters: a partition of the pages' embedding space."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.clustering import kmeans, profiles
from mvlib.clustering.partitions import NearestCentre, Partition, Trust
from mvlib.clustering.positions import UNASSIGNED, Points, Positions, by_language
from mvlib.clustering.refinement import INFORMED, refine
from mvlib.clustering.scores import score_clusters
from mvlib.clustering.subjects import SAME_SUBJECT, count_subjects, walk_for, with_rare_subjects
from mvlib.engine import Shards
from mvlib.features.multilingual import LANGUAGE_WEIGHT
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
# An earlier number of clusters stands if it lies between the counts at these two linkage limits.
LINKAGE_LIMITS = SAME_SUBJECT / 2, SAME_SUBJECT * 1.5


@dataclass(frozen=True)
class ClusterPlacement(Placement):
    strength: np.ndarray
    points: Any

    @classmethod
    def of(cls, positions: Positions, partition: Partition) -> Self:
        cluster, _, strength = partition(positions)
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
    partition: Partition

    @classmethod
    def fit(
        cls, corpus: Corpus, settings: ClusterModelSettings, previous: Previous = FIRST_FIT
    ) -> Fitted:
        embedded = EmbeddedCorpus(corpus, settings, previous, with_words=False)
        sample = embedded.sample(settings.k or 1)
        choices, overlap = _find_partitions(embedded, sample, settings, previous)
        stats = embedded.training.sum(_stats, choices, embedded.text, embedded.tags)
        totals = embedded.positions.sum(_totals, choices)
        words = {"terms": embedded.text.names, "tags": embedded.tags.names}
        clusters, *alternatives = (
            profiles.describe_clusters(
                own.preferring(terms=embedded.preferred_terms),
                sizes,
                strengths,
                words,
                by_language(choice.centres, embedded.languages),
                embedded.reranker(sample, partial(_clusters, choice)),
            )
            for own, (sizes, strengths), choice in zip(stats, totals, choices, strict=True)
        )
        others = [table.select(["name", "size"]).to_pylist() for table in alternatives]
        embedded.metrics["alternatives"] = others
        new_model = partial(cls, settings.model_dump(), partition=choices[0])
        place = partial(ClusterPlacement.of, partition=choices[0])
        return embedded.fitted(new_model, place, clusters, overlap, stats[0].typical)

    def find_groups(self, cleaned: pa.Table) -> ClusterPlacement:
        return ClusterPlacement.of(positions_of(cleaned, self.space), self.partition)

    def detail_rows(self) -> Callable[[Any], tuple[np.ndarray, pa.Table]]:
        return partial(ClusterPlacement.embeddings, centres=self.partition.centres)

    def evaluate(self, pages: Pages, placed: Shards[tuple[pa.Table, Any]]) -> dict[str, Any]:
        metrics, by_label = count_by_label(pages, placed, len(self.groups))
        metrics["clusters"] = len(self.groups)
        return metrics if by_label is None else metrics | score_clusters(by_label)


def _find_partitions(
    embedded: EmbeddedCorpus, sample: Positions, settings: ClusterModelSettings, previous: Previous
) -> tuple[list[Partition], Overlap | None]:
    """Return the partition, then a coarser and a finer choice if k was not given.

    The overlap is between the previous model's clusters and the new ones.
    """
    old = embedded.groups_in(previous.model, sample) if previous.model else None
    fit = partial(_fit_partition, embedded, sample, settings, old if previous.warm_start else None)
    choices = [partition := previous.checkpoints.remember("centres", fit)]
    k = len(partition.centres)
    for other in () if settings.k else (k // 2, 2 * k):
        if 1 < other <= len(sample):
            best = kmeans.best_of_restarts(sample, other, settings.seed, restarts=3)[0]
            choices.append(NearestCentre(kmeans.largest_first(best, sample.points)))
    if old is None:
        return choices, None
    new = one_hot(partition(sample).cluster, k)
    return choices, Overlap.of(one_hot(old, len(previous.model.groups)), new)


def _fit_partition(
    embedded: EmbeddedCorpus,
    sample: Positions,
    settings: ClusterModelSettings,
    start: np.ndarray | None,
) -> Partition:
    """Fit k-means, and refine it where words can. `start` has the earlier clusters."""
    seed, languages, trust = settings.seed, embedded.languages, embedded.trust
    n_previous = None if start is None else len(np.unique(start[start != UNASSIGNED]))
    k = settings.k or _choose_k(sample, settings, languages, n_previous)
    if settings.is_on_graph and trust:
        points = sample if languages else walk_for(sample, k)
        clusters = kmeans.cluster(points, k, seed, previous=start).cluster
        if languages:  # their coordinates take up most of a position's length
            trust = Trust(trust.weight * (1 + LANGUAGE_WEIGHT**2), INFORMED.reach)
        elif not settings.k:
            clusters = with_rare_subjects(sample, clusters, seed, bool(n_previous))
        if classifier := refine(sample, clusters, trust, seed, bool(settings.k), start):
            return classifier
    shards = embedded.usable, embedded.n_usable
    return NearestCentre(kmeans.fit_kmeans(*shards, sample, k, seed, start))


def _choose_k(
    sample: Positions, settings: ClusterModelSettings, languages: list[str], previous: int | None
) -> int:
    """Estimate k, but keep the previous number while a looser or stricter linkage gives it."""
    estimate = partial(_estimate_k, sample, settings, languages)
    if previous:
        fewest, most = (steady_count(estimate(limit), previous) for limit in LINKAGE_LIMITS)
        if fewest <= previous <= most:
            return previous
    return steady_count(estimate(SAME_SUBJECT), previous)


def _estimate_k(
    sample: Positions, settings: ClusterModelSettings, languages: list[str], same_subject: float
) -> float:
    """Estimate k. Languages that are kept apart each add their own subjects, if large enough."""

    def estimate(rows: Points) -> float:
        if settings.is_on_graph:
            return count_subjects(rows, settings.seed, same_subject)
        return kmeans.estimate_k(rows.points)

    if not languages:
        return estimate(sample)
    subjects = Points(sample.keys, sample.points[:, : -len(languages)])
    apart = (subjects[shares > 0] for shares in by_language(sample.points, languages).values())
    limit = MIN_CLUSTER_SHARE * len(sample)
    return sum(min(estimate(own), max(len(own) / limit, 1)) for own in apart if len(own))


def _clusters(partition: Partition, positions: Positions) -> np.ndarray:
    return partition(positions).cluster


def _stats(
    block: tuple[pa.Table, Positions], choices: list[Partition], text: TextView, tags: TagView
) -> tuple[profiles.ClusterStats, ...]:
    pages, positions = block
    uses = profiles.weighted_occurrences(pages, {"terms": text.count, "tags": tags.count})
    return tuple(
        profiles.cluster_stats(pages, *choice(positions)[:2], len(choice.centres), uses)
        for choice in choices
    )


def _totals(positions: Positions, choices: list[Partition]) -> tuple[Any, ...]:
    """Return each cluster's size and summed strength, for each choice."""
    totals = []
    for choice in choices:
        (cluster, _, strength), centres = choice(positions), choice.centres
        sizes = np.bincount(cluster[cluster != UNASSIGNED], minlength=len(centres))
        totals.append((sizes, group_sums(strength, cluster, len(centres))))
    return tuple(totals)
