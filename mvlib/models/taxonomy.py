"""The model of a taxonomy: a tree of centres in the pages' embedding space."""

from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.clustering.positions import UNASSIGNED, Positions
from mvlib.clustering.profiles import ClusterStats, Count, cluster_stats, weighted_occurrences
from mvlib.engine import Shards
from mvlib.models.base import Fitted, WeightedPlacement
from mvlib.models.embedded import EmbeddedCorpus, EmbeddingModel, count_by_label, positions_of
from mvlib.models.matching import FIRST_FIT, Overlap, Previous
from mvlib.models.registry import TAXONOMY
from mvlib.preprocess.corpus import Corpus
from mvlib.settings.cluster import ClusterModelSettings
from mvlib.settings.taxonomy import TaxonomyModelSettings
from mvlib.sources.pages import Pages
from mvlib.taxonomy.growth import count_leaves, fit_tree
from mvlib.taxonomy.nodes import ColumnNames, describe_nodes, nested
from mvlib.taxonomy.phrases import Phrases
from mvlib.taxonomy.scores import dendrogram_purity, nmi_by_depth
from mvlib.taxonomy.tree import Tree
from mvlib.utils.matrices import one_hot
from mvlib.utils.packing import stored

PATH_SEPARATOR = " > "
# Leaves share directions, and each direction costs every page 8 bytes.
MAX_COMPONENTS = 200


class TreePlacement(WeightedPlacement):
    @classmethod
    def of(cls, positions: Positions, tree: Tree, leaves_per_page: int) -> Self:
        usable = positions.is_usable
        found = tree.memberships(positions.usable(), leaves_per_page)
        best = np.full(len(usable), UNASSIGNED, np.int32)
        best[usable] = found.indices[found.indptr[:-1]]
        starts = found.indptr[np.append(0, np.cumsum(usable))]
        weights = sparse.csr_array((found.data, found.indices, starts), (len(usable), len(tree)))
        return cls(positions.keys, best, weights.sorted_indices())

    def assignments(self, groups: pa.Table) -> pa.Table:
        paths: dict[int, str] = {}
        for row in groups.select(["node", "parent", "name"]).to_pylist():
            above = "" if row["parent"] is None else paths[row["parent"]] + PATH_SEPARATOR
            paths[row["node"]] = above + row["name"]
        columns = {"node": self.ids(groups), "path": self.of_group(pa.array(paths.values()))}
        return pa.table(columns | {"weight": self.best_weights(), "status": self.statuses()})


@stored
class TaxonomyModel(EmbeddingModel):
    kind = TAXONOMY
    tree: Tree

    @classmethod
    def fit(
        cls, corpus: Corpus, settings: TaxonomyModelSettings, previous: Previous = FIRST_FIT
    ) -> Fitted:
        n_components = min(count_leaves(settings, corpus.pages.n_pages), MAX_COMPONENTS)
        of_space = ClusterModelSettings.merged(settings)
        if n_components > of_space.n_components:
            of_space = of_space.model_copy(update={"n_components": n_components})
        embedded = EmbeddedCorpus(corpus, of_space, previous, with_words=True)
        sample = embedded.sample(count_leaves(settings, embedded.n_usable))
        tree, overlap = _grow(embedded, sample, settings, previous)

        text, tags = embedded.text, embedded.tags
        phrases = Phrases.fit(embedded.pages, text.terms)
        counters = {"terms": text.count, "phrases": phrases.count, "tags": tags.count}
        stats = embedded.training.sum(_stats, tree, counters)
        sizes = embedded.positions.sum(_sizes, tree)
        words = ColumnNames(text.names, phrases, tags.names)
        of_terms = embedded.preferred_terms
        stats = stats.preferring(terms=of_terms, phrases=of_terms[phrases.first_terms])
        rerank = embedded.reranker(sample, tree.descend)
        nodes = describe_nodes(tree, stats, sizes, words, embedded.languages, rerank)
        new_model = partial(cls, settings.model_dump(), tree=tree)
        place = partial(TreePlacement.of, tree=tree, leaves_per_page=settings.leaves_per_page)
        return embedded.fitted(new_model, place, nodes, overlap, stats.typical, tree.routes)

    def find_groups(self, cleaned: pa.Table) -> TreePlacement:
        positions = positions_of(cleaned, self.space)
        return TreePlacement.of(positions, self.tree, self.parameters["leaves_per_page"])

    def evaluate(self, pages: Pages, placed: Shards[tuple[pa.Table, Any]]) -> dict[str, Any]:
        tree = self.tree
        metrics, by_label = count_by_label(pages, placed, len(tree))
        n_assigned = pages.n_pages - metrics["unassigned_pages"]
        n_memberships = placed.sum(lambda block: block[1].weights.nnz)
        metrics |= {"nodes": len(tree), "leaves": len(tree.leaves)}
        metrics["leaves_per_page"] = n_memberships / max(n_assigned, 1)
        if by_label is not None:
            metrics["nmi_by_depth"] = nmi_by_depth(tree, by_label)
            metrics["dendrogram_purity"] = dendrogram_purity(tree.parents, by_label)
        return metrics

    def json_files(self) -> dict[str, Any]:
        return {"taxonomy.json": nested(self.groups)}


def _grow(
    embedded: EmbeddedCorpus, sample: Positions, settings: TaxonomyModelSettings, previous: Previous
) -> tuple[Tree, Overlap | None]:
    """Return the tree, and how the previous model's nodes share pages with its nodes."""
    earlier = previous.model
    old = earlier.tree.routes(embedded.groups_in(earlier, sample)) if earlier else None
    start = old if previous.warm_start else None
    grow = partial(fit_tree, embedded.usable, embedded.n_usable, sample, settings, settings.seed)
    tree = previous.checkpoints.remember(
        "tree", partial(grow, embedded.trust, len(embedded.languages), start)
    )
    if old is None:
        return tree, None
    new = one_hot(tree.routes(tree.descend(sample)), len(tree))
    return tree, Overlap.of(one_hot(old, len(earlier.tree)), new)


def _stats(
    block: tuple[pa.Table, Positions], tree: Tree, counters: dict[str, Count]
) -> ClusterStats:
    pages, positions = block
    leaves = np.where(positions.is_usable, tree.descend(positions), UNASSIGNED)
    distances = tree.distances(positions, leaves)
    return cluster_stats(pages, leaves, distances, len(tree), weighted_occurrences(pages, counters))


def _sizes(positions: Positions, tree: Tree) -> np.ndarray:
    return np.bincount(tree.descend(positions)[positions.is_usable], minlength=len(tree))
