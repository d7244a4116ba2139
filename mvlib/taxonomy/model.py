"""A taxonomy from end to end, for the command and the estimator alike."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.clustering.kmeans import sample_positions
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
from mvlib.clustering.profiles import Census, take_census, weigh_uses
from mvlib.clustering.space import IS_USABLE
from mvlib.clustering.succession import inherited_groups, one_hot
from mvlib.clustering.views import TagView, TextView
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.history import member_sampler
from mvlib.lineage import NO_LINEAGE, Lineage, Numbered, Overlap
from mvlib.settings.cluster import ClusterSettings, ViewSettings
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.settings.terms import TermSettings
from mvlib.taxonomy.growth import count_leaves, fit_tree
from mvlib.taxonomy.lenses import Lens
from mvlib.taxonomy.nodes import Node, Wording, describe_nodes, renumbered
from mvlib.taxonomy.phrases import Phrases
from mvlib.taxonomy.tree import Tree

PATH_SEPARATOR = " > "
# Leaves share directions, and each direction costs every page 8 bytes.
MAX_COMPONENTS = 200


@dataclass(frozen=True)
class TaxonomyModel(Numbered):
    space: PageSpace
    tree: Tree
    names: tuple[str, ...]
    leaves_per_page: int
    inherited_ids: np.ndarray | None = None

    def groups_of(self, pages: pa.Table) -> np.ndarray:
        return best_leaves(self.space(pages), self.tree)

    def memberships(self, positions: Rows) -> sparse.csr_array:
        """(n_pages, n_nodes) weights, best leaf first. A page with no position has none."""
        usable = positions.views[IS_USABLE]
        found = self.tree.memberships(positions[np.flatnonzero(usable)], self.leaves_per_page)
        starts = found.indptr[np.append(0, np.cumsum(usable))]
        return sparse.csr_array((found.data, found.indices, starts), (len(usable), len(self.tree)))

    def assignments(self, positions: Rows) -> pa.Table:
        """A row per page: its best leaf, and the names on the way there."""
        found, unusable = self.memberships(positions), ~positions.views[IS_USABLE]
        first = pa.array(found.indptr[:-1], mask=unusable)
        leaves = pa.array(found.indices, pa.int32()).take(first)
        paths = [PATH_SEPARATOR.join(self.names[node] for node in p) for p in self.tree.paths]
        return pa.table(
            {
                "node": pa.array(self.ids).take(leaves).fill_null(UNASSIGNED),
                "path": pa.array(paths).take(leaves),
                "weight": pa.array(found.data).take(first),
                "status": pc.if_else(unusable, NOTHING_USABLE, OK),
            }
        )


MODEL_CLASSES = (TaxonomyModel, Tree, Lens, *SPACE_CLASSES)


class FittedTaxonomy(NamedTuple):
    model: TaxonomyModel
    nodes: list[Node]
    corpus: Positioned


def fit_taxonomy(
    pages: Shards[pa.Table],
    settings: TaxonomySettings,
    terms: TermSettings,
    seed: int,
    lineage: Lineage[TaxonomyModel] = NO_LINEAGE,
) -> FittedTaxonomy:
    embedding = _space_settings(settings, pages.sum(len))
    corpus = position_pages(pages, embedding, terms, seed, lineage, with_words=True)
    tree, overlap = _grow(corpus, settings, seed, lineage)

    text, tags = corpus.views.text.without_tags(), corpus.views.tags
    phrases = Phrases.fit(corpus.distinct.pages, text.vocabulary)
    census = corpus.examples.sum(_census, tree, text, phrases, tags)
    sizes = corpus.placed.sum(_sizes, tree)
    nodes = describe_nodes(tree, census, sizes, Wording(text.names, phrases, tags.names))
    members = member_sampler(corpus.examples, partial(_routes, tree=tree), len(tree))
    ids, names = lineage.hand_down(nodes, overlap, members)
    model = TaxonomyModel(corpus.space, tree, names, settings.leaves_per_page, ids)
    return FittedTaxonomy(model, renumbered(nodes, ids.tolist(), names), corpus)


def best_leaves(positions: Rows, tree: Tree) -> np.ndarray:
    return np.where(positions.views[IS_USABLE], tree.descend(positions), UNASSIGNED)


def _grow(
    corpus: Positioned, settings: TaxonomySettings, seed: int, lineage: Lineage[TaxonomyModel]
) -> tuple[Tree, Overlap | None]:
    """The tree, and how its nodes share pages with the parent's."""
    n_leaves, parent = count_leaves(settings, corpus.n_usable), lineage.parent
    sample = sample_positions(corpus.usable, corpus.n_usable, n_leaves, seed)
    old = None
    if parent:
        old = parent.tree.routes(inherited_groups(corpus.distinct.pages, sample, parent))
    start = old if lineage.is_warm else None
    fit = partial(fit_tree, corpus.usable, corpus.n_usable, sample, settings, seed, start)
    tree = lineage.checkpoints.remember("tree", fit)

    overlap = None
    if parent and old is not None:
        new = tree.routes(tree.descend(sample))
        overlap = Overlap.of(_visits(old, len(parent.tree)), _visits(new, len(tree)))
    return tree, overlap


def _routes(positions: Rows, tree: Tree) -> np.ndarray:
    return tree.routes(best_leaves(positions, tree))


def _visits(routes: np.ndarray, n_nodes: int) -> sparse.csr_array:
    return sum(one_hot(level, n_nodes) for level in routes.T)


def _space_settings(settings: TaxonomySettings, n_pages: int) -> ClusterSettings:
    views = settings.model_dump(include=set(ViewSettings.model_fields))
    wanted = min(count_leaves(settings, n_pages), MAX_COMPONENTS)
    n_components = max(ClusterSettings().n_components, wanted)
    return ClusterSettings(**views, k=settings.k, n_components=n_components)


def _census(placed: Placed, tree: Tree, text: TextView, phrases: Phrases, tags: TagView) -> Census:
    pages, positions = placed
    leaves = best_leaves(positions, tree)
    distances = tree.distances(positions, leaves)
    uses = weigh_uses(pages, [text.count, phrases.count, tags.count])
    return take_census(pages, leaves, distances, len(tree), uses)


def _sizes(placed: Placed, tree: Tree) -> np.ndarray:
    leaves = best_leaves(placed[1], tree)
    return np.bincount(leaves[leaves != UNASSIGNED], minlength=len(tree))
