"""The embedding methods. Each is built from `kcca`, and places pages in a space for k-means.

An embedding is called with `Views`, and returns rows of length 1, or zeros for pages that have
no usable features.
"""

from typing import Any

import numpy as np
from scipy import sparse

from mvlib.engine import Shards
from mvlib.kcca.fit import count_present, fit_kcca, sample_view
from mvlib.kcca.graph import Linking
from mvlib.kcca.model import KernelCCA, linked
from mvlib.kcca.views import MAIN, Views, sides_of
from mvlib.settings.cluster import ClusterSettings, KernelSettings
from mvlib.utils.matrices import Matrix, by_chunks, present, stack, unit_rows
from mvlib.utils.packing import stored

# The weight of the other views' projections, against 1 for the main view's.
SIDE_WEIGHT = 4.0


@stored
class Concatenation:
    """The concatenation of all views, with equal weight."""

    def __call__(self, rows: Views) -> Matrix:
        views = [unit_rows(_zero_gaps(view)) for view in rows.views.values()]
        if len(views) == 1:
            return views[0]
        return unit_rows(sparse.hstack(list(map(sparse.csr_array, views)), format="csr"))


@stored
class Canonical:
    """Canonical projections, each weighted by how well the views agree on it."""

    model: KernelCCA

    def __call__(self, rows: Views) -> np.ndarray:
        main = _weighted_variates(self.model, rows, _linked(self.model, rows), MAIN)
        return unit_rows(main).astype(np.float32)


@stored
class GraphAndCanonical:
    """The default embedding: coordinates on the text's graph, then the canonical projections.

    The first half keeps scarce or off-topic tags from hiding what the text says.
    """

    model: KernelCCA

    def __call__(self, rows: Views) -> np.ndarray:
        model, links = self.model, _linked(self.model, rows)
        main, *sides = (_weighted_variates(model, rows, links, view) for view in rows.views)
        halves = model.featuriser(links, MAIN), main + SIDE_WEIGHT * np.mean(sides, axis=0)
        return unit_rows(np.hstack([unit_rows(half) for half in halves])).astype(np.float32)


@stored
class KernelPCA:
    """Kernel PCA of the concatenated views."""

    components: Canonical

    def __call__(self, rows: Views) -> np.ndarray:
        return self.components(_concatenated(rows))


@stored
class KCCAOrKPCA:
    """KCCA for the tagged pages, and kernel PCA of the text for the others (section 5.3)."""

    tagged: Canonical
    untagged: Canonical

    def __call__(self, rows: Views) -> np.ndarray:
        either = self.tagged(rows), self.untagged(rows)
        width = max(points.shape[1] for points in either)
        padded = (np.pad(points, ((0, 0), (0, width - points.shape[1]))) for points in either)
        return np.where(present(rows.views[_tag_view(rows.views)])[:, None], *padded)


SingleModel = Canonical | GraphAndCanonical  # the embeddings that have one KCCA `model`
Embedding = Concatenation | SingleModel | KernelPCA | KCCAOrKPCA


def fit_embedding(
    shards: Shards[Views],
    landmarks: dict[str, Matrix | None],
    settings: ClusterSettings,
    seed: int,
    linking: Linking,
) -> Embedding:
    """Fit to rows that all have the main view. `landmarks` has each view's earlier ones, if any."""
    if not settings.has_kernel:
        return Concatenation()
    has_sides = len(landmarks) > 1
    match settings.method if has_sides else "kcca":  # with one view, every method is kernel PCA
        case "kpca":
            return KernelPCA(Canonical(fit_kcca(shards.map(_concatenated), settings, seed)))
        case "kcca-kpca":
            untagged = Canonical(fit_kcca(shards.map(Views.main_only), settings, seed))
            return KCCAOrKPCA(_fit_to_tagged(shards, settings, seed), untagged)
        case "nearest-tags":
            return _fit_nearest_tags(shards, settings, seed)
        case "cca-lsa":
            return _fit_to_tagged(shards, settings, seed, variance_weight=1)
    model = fit_kcca(shards, settings, seed, previous=landmarks, sparse_linking=linking)
    return GraphAndCanonical(model) if model.graph and has_sides else Canonical(model)


def _fit_nearest_tags(shards: Shards[Views], settings: KernelSettings, seed: int) -> Canonical:
    space = _fit_to_tagged(shards, settings, seed)
    view = _tag_view(counts := shards.sum(count_present))
    tagged = sample_view(shards, view, counts[view], seed)
    filled = shards.map(_fill_tags, space, space(tagged), tagged.views[view])
    return Canonical(fit_kcca(filled, settings, seed))


def _fill_tags(rows: Views, space: Canonical, positions: np.ndarray, tags: Matrix) -> Views:
    """Give each untagged page the `tags` of the nearest sampled tagged page (section 5.3.1)."""
    nearest = by_chunks(lambda some: (some @ positions.T).argmax(axis=1), space(rows))
    own, view = len(positions) + np.arange(len(rows)), _tag_view(rows.views)
    sources = np.where(present(rows.views[view]), own, nearest)
    return Views(rows.keys, rows.views | {view: stack([tags, rows.views[view]])[sources]})


def _fit_to_tagged(
    shards: Shards[Views], settings: KernelSettings, seed: int, variance_weight: float = 0
) -> Canonical:
    uncompleted = settings.model_copy(update={"completion": "none"})
    return Canonical(fit_kcca(shards, uncompleted, seed, variance_weight))


def _concatenated(rows: Views) -> Views:
    return Views(rows.keys, {MAIN: Concatenation()(rows)})


def _zero_gaps(view: Matrix) -> Matrix:
    return view if sparse.issparse(view) else np.nan_to_num(view)


def _tag_view(by_view: dict[str, Any]) -> str:
    """Name the view that plays the paper's tags: the first side view, usually the tags."""
    return next(iter(sides_of(by_view)))


def _linked(model: KernelCCA, rows: Views) -> Views:
    return linked(rows.with_main(_zero_gaps(rows.main)), model.graph)


def _weighted_variates(model: KernelCCA, rows: Views, links: Views, view: str) -> np.ndarray:
    """Project one view; zeros where a page lacks it and it cannot be completed from the main."""
    is_known = present(rows.main) | present(rows.views[view])
    return np.nan_to_num(model.variates(links, view)) * model.weights[view] * is_known[:, None]
