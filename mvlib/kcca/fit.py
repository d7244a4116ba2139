"""Fitting kernel CCA to sharded rows.

The driver sees a sample of fixed size, from which it picks landmarks, and landmark-sized sums.
Passes: one to count, one per view to sample, two for the graph kernel, one plus one per partial
view to complete, and one for the covariances.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mvlib.engine import Shards
from mvlib.engine.blocks import Matrix, Rows, sample_rows
from mvlib.engine.capacity import check_memory
from mvlib.errors import MvlibError
from mvlib.kcca import cca
from mvlib.kcca.completion import Affinity, Completion, completion_sums
from mvlib.kcca.features import Features, nystroem
from mvlib.kcca.graph import LandmarkGraph, diffusion_map, link_gram
from mvlib.kcca.landmarks import shared_landmarks
from mvlib.kcca.model import Featuriser, KernelCCA, View, linked
from mvlib.matrices import present, sum_by_chunks
from mvlib.settings.cluster import KernelSettings

SAMPLE_SIZE = 20_000
# Below this ridge, float32 sums of raw kernel values are too coarse.
WEAK_RIDGE = 0.01


def fit_kcca(
    shards: Shards[Rows],
    settings: KernelSettings,
    seed: int,
    variance_weight: float = 0,
    inherited: Sequence[Matrix | None] = (),
) -> KernelCCA:
    """Fit to rows that have the main view, and each other view at least once.

    With one view this is kernel PCA. `variance_weight` blends that into the CCA. `inherited` has
    an earlier model's landmarks for each view, if any.
    """
    counts = shards.sum(count_present).tolist()
    partial_views = [view for view, count in enumerate(counts) if count < counts[0]]
    if not all(counts):
        raise MvlibError(f"View {counts.index(0)} is missing from every row. Give it for some.")
    _check_capacity(shards, counts, settings)
    samples = [
        sample_view(shards, view, count, seed, settings.n_landmarks).views[view]
        for view, count in enumerate(counts)
    ]

    inherited = inherited or [None] * len(samples)
    graph = None
    bases: list[np.ndarray | None] = [None] * len(samples)
    if settings.kernel == "graph":
        graph = LandmarkGraph.fit(
            samples[0], settings.n_landmarks, settings.landmarks, inherited[0]
        )
        shards = shards.map(linked, graph)
        main = Features(projection=diffusion_map(shards.sum(_link_gram), settings.n_components))
        features = [main, *map(partial(_direction_features, settings), samples[1:], inherited[1:])]
    else:
        precise = settings.regularization < WEAK_RIDGE or counts[0] <= settings.n_landmarks
        samples = [sample.astype(np.float64 if precise else np.float32) for sample in samples]
        features = [
            nystroem(
                sample, settings.kernel, settings.n_landmarks, settings.landmarks, inherited=old
            )
            for sample, old in zip(samples, inherited, strict=True)
        ]
        main = features[0]
        for view, sample in enumerate(samples):
            if view:
                features[view] = features[view].split_if_sparse(sample)
            if not precise and view not in partial_views:
                # Projecting the sums instead of the rows halves the arithmetic.
                bases[view] = features[view].projection
                features[view] = replace(features[view], projection=None)
            features[view] = features[view].centred_on(sample)

    completions = {}
    if partial_views and settings.completion != "none":
        affinity = _affinity(shards, settings, samples[0], main)
        for view in partial_views:
            sums = completion_sums(shards, affinity, view, features[view])
            completions[view] = Completion.solve(affinity, sums, rescale=affinity.is_graph)

    others = (View(features[view], completions.get(view)) for view in range(1, len(features)))
    featuriser = Featuriser(features[0], tuple(others))
    moments, overall = shards.sum(_moments, featuriser, variance_weight > 0)
    if not moments.n_rows:
        raise MvlibError("No row has all of the views, so completion cannot be none.")
    spread = variance_weight * overall.covariance(0) if overall else None
    directions, weights = cca.solve(
        moments, bases, settings.n_components, settings.regularization, spread
    )
    return KernelCCA(graph, featuriser, tuple(moments.means()), tuple(directions), tuple(weights))


def fit_ranked(
    shards: Shards[Rows], settings: KernelSettings, seed: int
) -> tuple[KernelCCA, np.ndarray]:
    """A model with exactly `n_components`, by falling correlation, and those correlations.

    They are measured on a sample of real pairs, as the ridge and completion both distort them.
    """
    model = fit_kcca(shards, settings, seed)
    counts = shards.sum(count_present)
    correlations = np.mean(
        [
            model.correlations(sample_view(shards, view, counts[view], seed))[view - 1]
            for view in range(1, model.n_views)
        ],
        axis=0,
    )
    order = np.argsort(-correlations, kind="stable")

    def ranked(columns: np.ndarray) -> np.ndarray:
        padded = np.zeros((*columns.shape[:-1], settings.n_components))
        padded[..., : len(order)] = columns[..., order]
        return padded

    directions, weights = (tuple(map(ranked, each)) for each in (model.directions, model.weights))
    return replace(model, directions=directions, weights=weights), ranked(correlations)


def count_present(block: Rows) -> np.ndarray:
    """How many rows have each view. All count as having the main one."""
    return np.array([len(block), *(present(view).sum() for view in block.views[1:])])


def sample_view(shards: Shards[Rows], view: int, count: int, seed: int, at_least: int = 0) -> Rows:
    """A sample of the `count` rows that have the view."""
    eligible = partial(_has_view, view) if view else None
    return sample_rows(shards, count, max(SAMPLE_SIZE, at_least), seed, "landmarks", eligible)


def _check_capacity(shards: Shards[Rows], counts: list[int], settings: KernelSettings) -> None:
    """The largest sum is a square of float64: beside the graph kernel, other views are narrow."""
    widths = [min(count, settings.n_landmarks) for count in counts]
    width = widths[0] if settings.kernel == "graph" else sum(widths)
    subject = f"{settings.n_landmarks:,} landmarks"
    check_memory(shards.engine, 8 * width**2, subject, lambda _: "Use fewer landmarks")


def _has_view(view: int, rows: Rows) -> np.ndarray:
    return present(rows.views[view])


def _direction_features(settings: KernelSettings, sample: Matrix, old: Matrix | None) -> Features:
    """Beside the graph kernel, a view gives its direction from the mean in a few coordinates."""
    count = shared_landmarks(sample, settings.n_landmarks)
    sample = sample.astype(np.float32)
    features = nystroem(sample, "linear", count, settings.landmarks, settings.n_components, old)
    return replace(features.centred_on(sample), unit_length=True)


def _affinity(
    shards: Shards[Rows], settings: KernelSettings, sample: Matrix, main: Features
) -> Affinity:
    if settings.kernel == "graph":
        return Affinity.fit(shards, None)
    if settings.completion == "laplacian":
        return Affinity.fit(shards, main)
    return Affinity.fit(shards, LandmarkGraph.fit(sample, settings.n_landmarks, "kmeans"))


def _link_gram(block: Rows) -> np.ndarray:
    return link_gram(block.views[0])


def _moments(block: Rows, featuriser: Featuriser, overall: bool) -> tuple[Any, Any]:
    """Of the rows that have every view and, if `overall`, of the main view on all rows."""

    def of_chunk(rows: Rows) -> tuple[cca.Moments, cca.Moments | None]:
        views = [featuriser(rows, view) for view in range(len(rows.views))]
        whole = np.logical_and.reduce([present(features) for features in views])
        paired = views if whole.all() else [features[whole] for features in views]
        return cca.Moments.of(paired), cca.Moments.of(views[:1]) if overall else None

    return tuple(moments and moments.widened() for moments in sum_by_chunks(block, of_chunk))
