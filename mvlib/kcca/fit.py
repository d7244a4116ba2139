"""Fitting kernel CCA to sharded rows.

The driver sees a sample of fixed size, from which it picks landmarks, and landmark-sized sums.
Passes: one to count, one per view to sample, two for the graph kernel, one plus one per partial
view to complete, and one for the covariances.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import sample_rows, sum_by_chunks
from mvlib.engine.capacity import check_memory
from mvlib.errors import MvlibError
from mvlib.kcca import cca
from mvlib.kcca.completion import Affinity, Completion, completion_sums
from mvlib.kcca.features import Features, nystroem
from mvlib.kcca.graph import GRADED, GRADED_DENSE, LandmarkGraph, Linking, diffusion_map, link_gram
from mvlib.kcca.landmarks import count_landmarks
from mvlib.kcca.model import Featuriser, KernelCCA, SideFeatures, linked
from mvlib.kcca.views import MAIN, Views, sides_of
from mvlib.settings.cluster import KernelSettings
from mvlib.utils.matrices import Matrix, present

SAMPLE_SIZE = 20_000
# Below this ridge, float32 sums of raw kernel values are too coarse.
WEAK_RIDGE = 0.01


def fit_kcca(
    shards: Shards[Views],
    settings: KernelSettings,
    seed: int,
    variance_weight: float = 0,
    previous: Mapping[str, Matrix | None] | None = None,
    sparse_linking: Linking = GRADED,
) -> KernelCCA:
    """Fit to rows that have the main view, and each side view at least once.

    With no side view this is kernel PCA. `variance_weight` blends that into the CCA. `previous`
    has an earlier model's landmarks, by view.
    """
    counts, previous = shards.sum(count_present), previous or {}
    if absent := [view for view, count in counts.items() if not count]:
        raise MvlibError(f"The view {absent[0]} is missing from every row. Give it for some.")
    partial_views = [view for view, count in counts.items() if count < counts[MAIN]]
    _check_capacity(shards, counts, settings)
    samples = {
        view: sample_view(shards, view, count, seed, settings.n_landmarks).views[view]
        for view, count in counts.items()
    }

    graph, features, bases = None, {}, {}
    landmarks = settings.n_landmarks, settings.landmarks
    if settings.kernel == "graph":
        linking = sparse_linking if sparse.issparse(samples[MAIN]) else GRADED_DENSE
        graph = LandmarkGraph.fit(samples[MAIN], *landmarks, previous.get(MAIN), linking)
        shards = shards.map(linked, graph)
        gram = shards.sum(lambda links: link_gram(links.main))
        main = features[MAIN] = Features(projection=diffusion_map(gram, settings.n_components))
        for view, sample in sides_of(samples).items():
            features[view] = _direction_features(settings, sample, previous.get(view))
    else:
        precise = settings.regularization < WEAK_RIDGE or counts[MAIN] <= settings.n_landmarks
        samples = {v: s.astype(np.float64 if precise else np.float32) for v, s in samples.items()}
        for view, sample in samples.items():
            own = nystroem(sample, settings.kernel, *landmarks, previous=previous.get(view))
            if view == MAIN:
                main = own
            else:
                own = own.split_if_sparse(sample)
            if not precise and view not in partial_views:
                # Projecting the sums instead of the rows halves the arithmetic.
                bases[view], own = own.projection, replace(own, projection=None)
            features[view] = own.centred_on(sample)

    completions = {}
    if partial_views and settings.completion != "none":
        affinity = _affinity(shards, settings, samples[MAIN], main)
        for view in partial_views:
            sums = completion_sums(shards, affinity, view, features[view])
            completions[view] = Completion.solve(affinity, sums, rescale=affinity.is_graph)
    sides = {view: SideFeatures(features[view], completions.get(view)) for view in sides_of(counts)}
    featuriser = Featuriser(features[MAIN], sides)

    moments, overall = shards.sum(_moments, featuriser, variance_weight > 0)
    if not moments.n_rows:
        raise MvlibError("No row has all of the views, so completion cannot be none.")
    extra = variance_weight * overall.covariance(MAIN) if overall else None
    solved = cca.solve(moments, bases, settings.n_components, settings.regularization, extra)
    return KernelCCA(graph, featuriser, moments.means(), *solved)


def fit_ranked(
    shards: Shards[Views], settings: KernelSettings, seed: int
) -> tuple[KernelCCA, np.ndarray]:
    """Return a model with exactly `n_components`, by falling correlation, and the correlations.

    They are measured on a sample of real pairs, as the ridge and completion both distort them.
    """
    model = fit_kcca(shards, settings, seed)
    by_view = [
        model.correlations(sample_view(shards, view, count, seed))[view]
        for view, count in sides_of(shards.sum(count_present)).items()
    ]
    correlations = np.mean(by_view, axis=0)
    order = np.argsort(-correlations, kind="stable")

    def ranked(columns: np.ndarray) -> np.ndarray:
        padded = np.zeros((*columns.shape[:-1], settings.n_components))
        padded[..., : len(order)] = columns[..., order]
        return padded

    directions = {view: ranked(columns) for view, columns in model.directions.items()}
    weights = {view: ranked(columns) for view, columns in model.weights.items()}
    return replace(model, directions=directions, weights=weights), ranked(correlations)


def count_present(block: Views) -> dict[str, int]:
    """Count the rows that have each view. All count as having the main one."""
    return {MAIN: len(block)} | {v: int(present(rows).sum()) for v, rows in block.sides.items()}


def sample_view(shards: Shards[Views], view: str, count: int, seed: int, least: int = 0) -> Views:
    """Sample the `count` rows that have the view."""
    eligible = None if view == MAIN else lambda rows: present(rows.views[view])
    return sample_rows(shards, count, max(SAMPLE_SIZE, least), seed, "landmarks", eligible)


def _check_capacity(
    shards: Shards[Views], counts: dict[str, int], settings: KernelSettings
) -> None:
    """Check the largest sum, a square of float64. Beside the graph kernel, sides are narrow."""
    widths = {view: min(count, settings.n_landmarks) for view, count in counts.items()}
    width = widths[MAIN] if settings.kernel == "graph" else sum(widths.values())
    subject = f"{settings.n_landmarks:,} landmarks"
    check_memory(shards.engine, 8 * width**2, subject, lambda _: "Use fewer landmarks")


def _direction_features(settings: KernelSettings, sample: Matrix, old: Matrix | None) -> Features:
    """Fit a side view for the graph kernel: its direction from the mean, in a few coordinates."""
    count = count_landmarks(sample, settings.n_landmarks)
    sample = sample.astype(np.float32)
    features = nystroem(sample, "linear", count, settings.landmarks, settings.n_components, old)
    return replace(features.centred_on(sample), unit_length=True)


def _affinity(
    shards: Shards[Views], settings: KernelSettings, sample: Matrix, main: Features
) -> Affinity:
    if settings.kernel == "graph":
        return Affinity.fit(shards, None)
    if settings.completion == "laplacian":
        return Affinity.fit(shards, main)
    return Affinity.fit(shards, LandmarkGraph.fit(sample, settings.n_landmarks, "kmeans"))


def _moments(block: Views, featuriser: Featuriser, overall: bool) -> tuple[Any, Any]:
    """Sum the rows that have every view and, if `overall`, the main view of all rows."""

    def of_chunk(rows: Views) -> tuple[cca.Moments, cca.Moments | None]:
        features = Views(rows.keys, {view: featuriser(rows, view) for view in rows.views})
        whole = np.logical_and.reduce(list(map(present, features.views.values())))
        paired = cca.Moments.of((features if whole.all() else features[whole]).views)
        return paired, cca.Moments.of({MAIN: features.main}) if overall else None

    return tuple(moments and moments.widened() for moments in sum_by_chunks(block, of_chunk))
