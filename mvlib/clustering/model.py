"""Clustering from end to end, for the command, the estimator and the Spark stage alike."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.clustering import kmeans
from mvlib.clustering.kmeans import Assignment
from mvlib.clustering.positions import (
    NOTHING_USABLE,
    OK,
    SPACE_CLASSES,
    UNASSIGNED,
    PageSpace,
    Placed,
    Positioned,
    position_pages,
)
from mvlib.clustering.profiles import (
    Census,
    Headcount,
    Profile,
    count_heads,
    profile_clusters,
    take_census,
    weigh_uses,
)
from mvlib.clustering.space import IS_USABLE, POINTS
from mvlib.clustering.succession import count_groups, inherited_groups, one_hot
from mvlib.clustering.views import TagView, TextView
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.history import member_sampler
from mvlib.lineage import NO_LINEAGE, Lineage, Numbered, Overlap, steady
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.terms import TermSettings


@dataclass(frozen=True)
class ClusterModel(Numbered):
    space: PageSpace
    centres: np.ndarray
    names: tuple[str, ...]
    inherited_ids: np.ndarray | None = None

    def groups_of(self, pages: pa.Table) -> np.ndarray:
        return nearest(self.space(pages), self.centres)

    def assignments(self, positions: Rows) -> pa.Table:
        cluster, _, strength = assign(positions, self.centres)
        unassigned = cluster == UNASSIGNED
        return pa.table(
            {
                "cluster": np.where(unassigned, cluster, self.ids[cluster]),
                "name": pa.array(self.names, pa.string()).take(pa.array(cluster, mask=unassigned)),
                "strength": strength.astype(np.float32),
                "status": pc.if_else(unassigned, NOTHING_USABLE, OK),
            }
        )

    def vectors(self, positions: Rows) -> pa.ListArray:
        """Dense positions as they are; for sparse ones, their dot products with the centres."""
        points = positions.views[POINTS]
        if not isinstance(points, np.ndarray):
            points = points @ self.centres.T
        offsets = np.arange(len(points) + 1, dtype=np.int32) * points.shape[1]
        return pa.ListArray.from_arrays(offsets, points.astype(np.float32).ravel())


MODEL_CLASSES = (ClusterModel, *SPACE_CLASSES)


class Clustering(NamedTuple):
    model: ClusterModel
    profiles: list[Profile]
    alternatives: list[list[Profile]]  # a coarser and a finer clustering, if k was not given
    corpus: Positioned


def fit_clustering(
    pages: Shards[pa.Table],
    settings: ClusterSettings,
    terms: TermSettings,
    seed: int,
    lineage: Lineage[ClusterModel] = NO_LINEAGE,
) -> Clustering:
    corpus = position_pages(pages, settings, terms, seed, lineage)
    sample = kmeans.sample_positions(corpus.usable, corpus.n_usable, settings.k or 1, seed)
    parent = lineage.parent
    old = inherited_groups(corpus.distinct.pages, sample, parent) if parent else None
    start = old if lineage.is_warm else None
    k = settings.k or steady(kmeans.estimate_k(sample.views[POINTS]), count_groups(start))
    fit = partial(kmeans.fit_kmeans, corpus.usable, corpus.n_usable, sample, k, seed, start)
    centres = lineage.checkpoints.remember("centres", fit)

    overlap = None
    if parent and old is not None:
        new = kmeans.assign(sample.views[POINTS], centres).cluster
        overlap = Overlap.of(one_hot(old, len(parent.ids)), one_hot(new, len(centres)))

    choices = [centres]
    for other in () if settings.k else (k // 2, 2 * k):
        if 1 < other <= len(sample):
            best = kmeans.race(sample, other, seed, restarts=3)[0]
            choices.append(kmeans.largest_first(best, sample.views[POINTS]))

    text, tags = corpus.views.text.without_tags(), corpus.views.tags
    censuses = corpus.examples.sum(_censuses, choices, text, tags)
    headcounts = corpus.placed.sum(_headcounts, choices)
    profiles, *alternatives = (
        profile_clusters(census, heads, text, tags)
        for census, heads in zip(censuses, headcounts, strict=True)
    )
    members = member_sampler(corpus.examples, partial(nearest, centres=centres), len(centres))
    ids, names = lineage.hand_down(profiles, overlap, members)
    profiles = [
        profile._replace(cluster=id, name=name)
        for profile, id, name in zip(profiles, ids.tolist(), names, strict=True)
    ]
    model = ClusterModel(corpus.space, centres, names, ids)
    return Clustering(model, profiles, alternatives, corpus)


def assign(positions: Rows, centres: np.ndarray) -> Assignment:
    """A page that has no position belongs to no cluster."""
    cluster, distance, strength = kmeans.assign(positions.views[POINTS], centres)
    usable = positions.views[IS_USABLE]
    return Assignment(np.where(usable, cluster, np.int32(UNASSIGNED)), distance, strength * usable)


def nearest(positions: Rows, centres: np.ndarray) -> np.ndarray:
    return assign(positions, centres).cluster


def _censuses(
    placed: Placed, choices: list[np.ndarray], text: TextView, tags: TagView
) -> tuple[Census, ...]:
    pages, positions = placed
    uses = weigh_uses(pages, [text.count, tags.count])
    return tuple(
        take_census(pages, *assign(positions, centres)[:2], len(centres), uses)
        for centres in choices
    )


def _headcounts(placed: Placed, choices: list[np.ndarray]) -> tuple[Headcount, ...]:
    return tuple(count_heads(assign(placed[1], centres), len(centres)) for centres in choices)
