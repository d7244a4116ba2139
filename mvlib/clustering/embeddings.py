"""The methods: each places pages in a space for k-means, and is a composition of `kcca`'s parts.

An embedding is called with `Rows` and returns rows of length 1, or zeros where it has nothing to
go by. View 0 is the main one; view 1, if there is one, is usually the tags.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import Matrix, Rows, stack
from mvlib.kcca.fit import count_present, fit_kcca, sample_view
from mvlib.kcca.model import KernelCCA, linked
from mvlib.matrices import by_chunks, present, unit_rows
from mvlib.settings.cluster import KernelSettings

# The weight of the other views' projections, against 1 for the main view's.
SIDE_WEIGHT = 4.0


@dataclass(frozen=True)
class Concatenation:
    """All views side by side, with equal weight."""

    def __call__(self, rows: Rows) -> Matrix:
        views = [unit_rows(_zero_gaps(view)) for view in rows.views]
        if len(views) == 1:
            return views[0]
        return unit_rows(sparse.hstack(list(map(sparse.csr_array, views)), format="csr"))


@dataclass(frozen=True)
class Canonical:
    """Canonical projections, each weighted by how well the views agree on it."""

    model: KernelCCA

    def __call__(self, rows: Rows) -> np.ndarray:
        (main,) = _weighted_variates(self.model, rows, _linked(self.model, rows), 1)
        return unit_rows(main).astype(np.float32)


@dataclass(frozen=True)
class GraphAndCanonical:
    """The default: a page's place on the text's graph, beside every view's canonical projection.

    The first half keeps scarce or off-topic tags from hiding what the text says.
    """

    model: KernelCCA

    def __call__(self, rows: Rows) -> np.ndarray:
        model, links = self.model, _linked(self.model, rows)
        main, *sides = _weighted_variates(model, rows, links, model.n_views)
        halves = model.featuriser(links, 0), main + SIDE_WEIGHT * np.mean(sides, axis=0)
        return unit_rows(np.hstack([unit_rows(half) for half in halves])).astype(np.float32)


@dataclass(frozen=True)
class KernelPCA:
    """Of the concatenated views."""

    components: Canonical

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.components(_concatenated(rows))


@dataclass(frozen=True)
class KCCAOrKPCA:
    """Section 5.3: KCCA places the tagged pages, and kernel PCA of their text the others."""

    tagged: Canonical
    untagged: Canonical

    def __call__(self, rows: Rows) -> np.ndarray:
        either = self.tagged(rows), self.untagged(rows)
        width = max(positions.shape[1] for positions in either)
        padded = (
            np.pad(positions, ((0, 0), (0, width - positions.shape[1]))) for positions in either
        )
        return np.where(present(rows.views[1])[:, None], *padded)


@dataclass(frozen=True)
class TagLender:
    """Section 5.3.1: an untagged page takes the tags of the nearest page in a tagged sample."""

    space: Canonical
    positions: np.ndarray
    tags: Matrix

    def __call__(self, rows: Rows) -> Rows:
        nearest = by_chunks(lambda some: (some @ self.positions.T).argmax(axis=1), self.space(rows))
        own = len(self.positions) + np.arange(len(rows))
        tags = stack([self.tags, rows.views[1]])[np.where(present(rows.views[1]), own, nearest)]
        return Rows(rows.keys, (rows.views[0], tags, *rows.views[2:]))


Embedding = Concatenation | Canonical | GraphAndCanonical | KernelPCA | KCCAOrKPCA


def has_kernel(method: str) -> bool:
    return method in ("kcca", *_FITS)


def fit_embedding(
    method: str,
    shards: Shards[Rows],
    landmarks: Sequence[Matrix | None],
    settings: KernelSettings,
    seed: int,
) -> Embedding:
    """Fit to rows that all have the main view. `landmarks` are each view's earlier ones, if any."""
    if not has_kernel(method):
        return Concatenation()
    n_views = len(landmarks)
    if method != "kcca" and n_views > 1:  # with one view, every method is kernel PCA
        return _FITS[method](shards, settings, seed)
    model = fit_kcca(shards, settings, seed, inherited=landmarks)
    return GraphAndCanonical(model) if model.graph and n_views > 1 else Canonical(model)


def _fit_kpca(shards: Shards[Rows], settings: KernelSettings, seed: int) -> KernelPCA:
    return KernelPCA(Canonical(fit_kcca(shards.map(_concatenated), settings, seed)))


def _fit_kcca_kpca(shards: Shards[Rows], settings: KernelSettings, seed: int) -> KCCAOrKPCA:
    text = shards.map(lambda rows: Rows(rows.keys, rows.views[:1]))
    untagged = Canonical(fit_kcca(text, settings, seed))
    return KCCAOrKPCA(_fit_to_tagged(shards, settings, seed), untagged)


def _fit_nearest_tags(shards: Shards[Rows], settings: KernelSettings, seed: int) -> Canonical:
    space = _fit_to_tagged(shards, settings, seed)
    tagged = sample_view(shards, 1, shards.sum(count_present)[1], seed)
    lender = TagLender(space, space(tagged), tagged.views[1])
    return Canonical(fit_kcca(shards.map(lambda rows, lend: lend(rows), lender), settings, seed))


def _fit_cca_lsa(shards: Shards[Rows], settings: KernelSettings, seed: int) -> Canonical:
    return _fit_to_tagged(shards, settings, seed, variance_weight=1)


def _fit_to_tagged(
    shards: Shards[Rows], settings: KernelSettings, seed: int, variance_weight: float = 0
) -> Canonical:
    uncompleted = settings.model_copy(update={"completion": "none"})
    return Canonical(fit_kcca(shards, uncompleted, seed, variance_weight))


_FITS: dict[str, Callable[[Shards[Rows], KernelSettings, int], Embedding]] = {
    "kpca": _fit_kpca,
    "kcca-kpca": _fit_kcca_kpca,
    "nearest-tags": _fit_nearest_tags,
    "cca-lsa": _fit_cca_lsa,
}


def _concatenated(rows: Rows) -> Rows:
    return Rows(rows.keys, (Concatenation()(rows),))


def _zero_gaps(view: Matrix) -> Matrix:
    return view if sparse.issparse(view) else np.nan_to_num(view)


def _linked(model: KernelCCA, rows: Rows) -> Rows:
    return linked(Rows(rows.keys, (_zero_gaps(rows.views[0]), *rows.views[1:])), model.graph)


def _weighted_variates(model: KernelCCA, rows: Rows, links: Rows, n_views: int) -> list[np.ndarray]:
    """Zeros for a view that a page lacks, unless it can be completed from the main one."""
    has_main = present(rows.views[0])
    return [
        np.nan_to_num(variates) * weights * (has_main | present(view))[:, None]
        for variates, weights, view in zip(
            model.variates(links, range(n_views)), model.weights, rows.views, strict=False
        )
    ]
