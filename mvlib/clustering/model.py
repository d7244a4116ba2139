"""Clustering from end to end, for the command, the estimator and the Spark stage alike."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.clustering import kmeans
from mvlib.clustering.embeddings import Concatenation, Embedding
from mvlib.clustering.kmeans import Assignment
from mvlib.clustering.profiles import (
    Census,
    Headcount,
    Profile,
    count_heads,
    profile_clusters,
    take_census,
    weigh_uses,
)
from mvlib.clustering.space import FittedSpace, Space, Views, fit_space, fit_views
from mvlib.clustering.succession import count_groups, inherited_groups, one_hot
from mvlib.clustering.views import PageView, TagView, TextView, encode
from mvlib.engine import Shards
from mvlib.engine.blocks import Matrix, Rows
from mvlib.errors import MvlibError
from mvlib.kcca.matrices import dense
from mvlib.kcca.model import KCCA_CLASSES
from mvlib.lineage import NO_LINEAGE, Lineage, Numbered, Overlap, steady
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.terms import TermSettings
from mvlib.sites import Distinct, SiteLines, distinct_pages

UNASSIGNED = -1
OK, NOTHING_USABLE = "ok", "no usable words or tags"
# The driver holds the centres of every restart, and a count per cluster and term.
MAX_CLUSTERS = 1000

Placed = tuple[pa.Table, Rows]  # pages, and their positions


@dataclass(frozen=True)
class PageSpace(Space):
    """A space in which a site's menus and footers do not move its pages."""

    site_lines: SiteLines
    with_words: bool  # whether positions have a third view: the main one's sparse unit rows

    def __call__(self, pages: pa.Table) -> Rows:
        rows = encode(self.site_lines.strip(pages), self.views)
        positions = self.embed(rows)
        if not self.with_words:
            return positions
        words = sparse.csr_array(Concatenation()(Rows(rows.keys, rows.views[:1])))
        return Rows(positions.keys, (*positions.views, words))

    @property
    def columns(self) -> list[str]:
        """The input columns that it reads, apart from text and tags."""
        return [view.column for view in self.views if view.column not in ("text", "tags")]

    @property
    def needed_and_optional(self) -> tuple[list[str], list[str]]:
        """Of those, new pages must have the main view's; any other may have gaps throughout."""
        main = self.views[0].column
        return [c for c in self.columns if c == main], [c for c in self.columns if c != main]


@dataclass(frozen=True)
class ClusterModel(Numbered):
    space: PageSpace
    centres: np.ndarray
    names: tuple[str, ...]
    inherited_ids: np.ndarray | None = None

    def groups_of(self, pages: pa.Table) -> np.ndarray:
        return assign(self.space(pages), self.centres).cluster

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
        points = positions.views[0]
        if not isinstance(points, np.ndarray):
            points = points @ self.centres.T
        offsets = np.arange(len(points) + 1, dtype=np.int32) * points.shape[1]
        return pa.ListArray.from_arrays(offsets, points.astype(np.float32).ravel())


SPACE_CLASSES = (PageSpace, SiteLines, *get_args(PageView), *get_args(Embedding), *KCCA_CLASSES)
MODEL_CLASSES = (ClusterModel, *SPACE_CLASSES)
CHECKPOINT_CLASSES = (Views, FittedSpace, Space)


class Positioned(NamedTuple):
    """A corpus in the space that was fitted to it."""

    space: PageSpace
    fitted: FittedSpace
    views: Views
    distinct: Distinct
    placed: Shards[Placed]  # every page
    examples: Shards[Placed]  # the distinct pages
    usable: Shards[Rows]  # the examples' positions that mean anything
    n_usable: int


class Clustering(NamedTuple):
    model: ClusterModel
    profiles: list[Profile]
    alternatives: list[list[Profile]]  # a coarser and a finer clustering, if k was not given
    corpus: Positioned

    @property
    def placed(self) -> Shards[Placed]:
        return self.corpus.placed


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
    k = settings.k or steady(estimate_k(sample.views[0]), count_groups(start))
    fit = partial(kmeans.fit_kmeans, corpus.usable, corpus.n_usable, sample, k, seed, start)
    centres = lineage.checkpoints.remember("centres", fit)

    overlap = None
    if parent and old is not None:
        new = kmeans.assign(sample.views[0], centres).cluster
        overlap = Overlap.of(one_hot(old, len(parent.ids)), one_hot(new, len(centres)))

    choices = [centres]
    for other in () if settings.k else (k // 2, 2 * k):
        if 1 < other <= len(sample):
            choices.append(kmeans.largest_first(kmeans.race(sample, other, seed, restarts=3)[0]))

    text, tags = corpus.views.text.without_tags(), corpus.views.tags
    censuses = corpus.examples.sum(_censuses, choices, text, tags)
    headcounts = corpus.placed.sum(_headcounts, choices)
    profiles, *alternatives = (
        profile_clusters(census, heads, text, tags)
        for census, heads in zip(censuses, headcounts, strict=True)
    )
    ids, names = lineage.hand_down(profiles, overlap)
    profiles = [
        profile._replace(cluster=id, name=name)
        for profile, id, name in zip(profiles, ids.tolist(), names, strict=True)
    ]
    return Clustering(
        ClusterModel(corpus.space, centres, names, ids), profiles, alternatives, corpus
    )


def position_pages(
    pages: Shards[pa.Table],
    settings: ClusterSettings,
    terms: TermSettings,
    seed: int,
    lineage: Lineage[Any],
    with_words: bool = False,
) -> Positioned:
    """Fit a space to the distinct pages, with room for `settings.k` clusters, and place all."""
    _check_size(settings.k, pages.sum(len))
    settings = _with_room_for_k(settings)
    distinct = distinct_pages(pages, ["tags", *settings.columns])
    remember = lineage.checkpoints.remember
    start = lineage.parent.space if lineage.parent and lineage.is_warm else None
    views = remember("views", lambda: fit_views(distinct.pages, settings, terms))
    fitted = remember("space", lambda: fit_space(distinct.pages, views, settings, seed, start))
    space = PageSpace(fitted.space.views, fitted.space.embedding, distinct.site_lines, with_words)

    positions = distinct.pages.map(place, replace(space, site_lines=SiteLines()))
    examples = distinct.pages.zip(positions)
    placed = examples if distinct.pages is pages else pages.zip(pages.map(place, space))
    usable = positions.map(usable_rows)
    return Positioned(space, fitted, views, distinct, placed, examples, usable, usable.sum(len))


def place(pages: pa.Table, space: Space) -> Rows:
    return space(pages)


def estimate_k(points: Matrix) -> float:
    """One more than the positions' effective dimension, as k clean clusters span k - 1."""
    points = points[:2000]
    n_points = points.shape[0]
    if sparse.issparse(points):
        gram = dense(points @ points.T).astype(float)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
    else:  # the columns' products are fewer, and have the same eigenvalues
        centred = points - points.mean(axis=0, dtype=float)
        gram = centred.T @ centred
    if gram.trace() < 1e-6 * n_points:
        return 1
    # Unreduced term vectors have hundreds of dimensions, which says little about their clusters.
    return float(1 + min(gram.trace() ** 2 / (gram**2).sum(), n_points**0.5))


def usable_rows(positions: Rows) -> Rows:
    return positions[np.flatnonzero(positions.views[1])]


def assign(positions: Rows, centres: np.ndarray) -> Assignment:
    """A page that has no position belongs to no cluster."""
    cluster, distance, strength = kmeans.assign(positions.views[0], centres)
    usable = positions.views[1]
    return Assignment(np.where(usable, cluster, np.int32(UNASSIGNED)), distance, strength * usable)


def clusters_table(profiles: list[Profile]) -> pa.Table:
    words = pa.list_(pa.string())
    return pa.table(
        {
            "cluster": pa.array([profile.cluster for profile in profiles], pa.int32()),
            "name": [profile.name for profile in profiles],
            "size": [profile.size for profile in profiles],
            "strength": [profile.strength for profile in profiles],
            "terms": pa.array([profile.terms for profile in profiles], words),
            "tags": pa.array([profile.tags for profile in profiles], words),
            "typical": pa.array([[id for id, _ in profile.pages] for profile in profiles], words),
        }
    )


def _check_size(k: int | None, n_pages: int) -> None:
    if k and k > n_pages:
        raise MvlibError(f"{n_pages:,} pages cannot make {k:,} clusters. Lower k, or leave it out.")
    if k and k > MAX_CLUSTERS:
        raise MvlibError(f"k is {k:,}, and the limit is {MAX_CLUSTERS:,} clusters. Lower it.")


def _with_room_for_k(settings: ClusterSettings) -> ClusterSettings:
    """k clusters cannot be told apart in much fewer than k directions, or by fewer landmarks."""
    k = settings.k or 1
    n_components, n_landmarks = max(settings.n_components, k), max(settings.n_landmarks, 3 * k)
    return settings.model_copy(update={"n_components": n_components, "n_landmarks": n_landmarks})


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
