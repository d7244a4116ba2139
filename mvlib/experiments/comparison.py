"""The KCCA paper's experiments, on a labelled sample that the driver holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib import progress
from mvlib.clustering import kmeans
from mvlib.clustering.partitions import NearestCentre, Partition
from mvlib.clustering.refinement import FROM_WORDS, INFORMED, refine
from mvlib.clustering.scores import contingency, score_clusters
from mvlib.engine import Engine, Shards
from mvlib.engine.blocks import stack_rows
from mvlib.engine.keys import count_blocks
from mvlib.engine.shards import call_shared
from mvlib.features.embeddings import SingleModel
from mvlib.features.space import AvailableViews, Space, fit_space, fit_views, sized_for_k
from mvlib.features.views import encode
from mvlib.kcca.model import linked
from mvlib.settings.cluster import ClusterModelSettings
from mvlib.settings.text import TermSettings
from mvlib.utils.matrices import present

PAPER_KERNELS = "linear", "polynomial", "rbf"
METHODS: dict[str, dict[str, Any]] = {
    "words": {"method": "words"},
    "tags": {"method": "tags"},
    "bag": {"method": "bag"},
    "concatenation": {"method": "concatenation"},
    **{f"kpca, {name}": {"method": "kpca", "kernel": name} for name in PAPER_KERNELS},
    **{f"kcca, {name}": {"kernel": name, "completion": "laplacian"} for name in PAPER_KERNELS},
    "kcca, rbf, graph completion": {"kernel": "rbf"},
    "kcca-kpca, rbf": {"method": "kcca-kpca", "kernel": "rbf"},
    "nearest-tags, rbf": {"method": "nearest-tags", "kernel": "rbf"},
    "cca-lsa, linear": {"method": "cca-lsa", "kernel": "linear"},
    "default": {},
}
SIZES = 100, 200, 300, 400, 500, 600
BY_SIZE = "words", "tags", "concatenation", "kpca, polynomial", "kcca, polynomial", "default"
SHARES = 0.1, 0.2, 0.4, 0.6, 1.0
BY_SHARE = (
    "kcca, rbf",
    "kcca, rbf, graph completion",
    "kcca-kpca, rbf",
    "nearest-tags, rbf",
    "default",
)
PAGES_FOR_ALIGNMENT = 4000


class _Corpus(NamedTuple):
    pages: pa.Table
    shards: Shards[pa.Table]
    views: AvailableViews


@dataclass(frozen=True)
class Comparison:
    """The experiments. `pages` are labelled and shuffled, so that any prefix is a fair sample."""

    engine: Engine
    pages: pa.Table
    terms: TermSettings
    k: int
    repeats: int
    seed: int

    def methods(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of Table I, and one for the default method on the text alone."""
        corpus = self._corpus(self.pages)
        for name in progress.steps(list(METHODS)):
            yield self._trial(name, corpus)[0]
        untagged = self._corpus(_keep_tags(self.pages, 0))
        yield self._trial("default", untagged)[0] | {"method": "default without tags"}

    def sizes(self) -> Iterator[dict[str, Any]]:
        """Yield the scores by number of pages (Figure 3)."""
        for size in progress.steps([size for size in SIZES if self.k <= size <= len(self.pages)]):
            corpus = self._corpus(self.pages[:size])
            for name in BY_SIZE:
                if name != "tags" or len(corpus.views.tags.tags):
                    yield {"pages": size} | self._trial(name, corpus)[0]

    def shares(self) -> Iterator[dict[str, Any]]:
        """Yield the scores by the share of tagged pages that keep their tags (Figure 4)."""
        for share in progress.steps(SHARES):
            corpus = self._corpus(_keep_tags(self.pages, share))
            for name in BY_SHARE:
                scores, space = self._trial(name, corpus)
                completes = METHODS[name].get("method", "kcca") == "kcca"
                alignment = _alignment(space, corpus.pages, self.pages) if completes else None
                yield {"share": share} | scores | {"alignment": alignment}

    def _corpus(self, pages: pa.Table) -> _Corpus:
        parts = np.array_split(np.arange(len(pages)), count_blocks(pages["text"].nbytes))
        shards = self.engine.distribute([pages.take(rows) for rows in parts])
        return _Corpus(pages, shards, fit_views(shards, ClusterModelSettings.merged(self.terms)))

    def _trial(self, name: str, corpus: _Corpus) -> tuple[dict[str, Any], Space]:
        """Fit a method. Return its scores' mean and deviation over k-means runs, and its space."""
        pages, shards, views = corpus
        settings = sized_for_k(ClusterModelSettings(**METHODS[name], seed=self.seed), self.k)
        space = fit_space(shards, views, settings).space
        positions = stack_rows(shards.collect(call_shared, space))
        usable = positions.usable()
        labels = pc.dictionary_encode(pages["label"].combine_chunks())
        runs = []
        for seed in range(self.seed, self.seed + self.repeats):
            best = kmeans.best_of_restarts(usable, self.k, seed, restarts=3)[0]
            partition: Partition = NearestCentre(kmeans.largest_first(best, usable.points))
            if settings.is_on_graph:
                trust = INFORMED if space.is_informed else FROM_WORDS
                start = partition(usable).cluster
                partition = refine(usable, start, trust, seed, keep_all=True) or partition
            clusters = partition(positions).cluster
            table = contingency(clusters, labels.indices.to_numpy(), self.k, len(labels.dictionary))
            runs.append(score_clusters(table))
        scores: dict[str, Any] = {"method": name}
        for score in runs[0]:
            values = [run[score] for run in runs]
            scores |= {score: np.mean(values), f"{score}_deviation": np.std(values)}
        return scores, space


def kernel_alignment(first: np.ndarray, second: np.ndarray) -> float:
    """Return the cosine between two centred kernel matrices, computed from their features."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    sizes = np.linalg.norm(first.T @ first) * np.linalg.norm(second.T @ second)
    return float(np.linalg.norm(first.T @ second) ** 2 / sizes) if sizes else 0.0


def _keep_tags(pages: pa.Table, share: float) -> pa.Table:
    tagged = pages["tags"].is_valid().to_numpy()
    rows = pa.array(np.arange(len(pages)), mask=np.cumsum(tagged) > np.ceil(share * tagged.sum()))
    return pages.set_column(pages.column_names.index("tags"), "tags", pages["tags"].take(rows))


def _alignment(space: Space, pages: pa.Table, truth: pa.Table) -> float | None:
    """Return the completed tag kernel's alignment with the true one, over truly tagged pages."""
    if not isinstance(space.embedding, SingleModel) or "tags" not in space.views:
        return None
    model = space.embedding.model
    # Spread over all pages, since it is the first ones that keep their tags.
    some = np.arange(0, len(pages), len(pages) // PAGES_FOR_ALIGNMENT + 1)
    observed, true = (encode(table.take(some), space.views) for table in (pages, truth))
    known = np.flatnonzero(present(true.views["tags"]))
    completed = model.featuriser(linked(observed[known], model.graph), "tags")
    real = model.featuriser(linked(true[known], model.graph), "tags")
    return kernel_alignment(completed, real) if present(completed).all() else None
