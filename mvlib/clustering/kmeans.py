"""Sharded k-means. Restarts run on a sample, and the best few then share passes over all rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mvlib import progress
from mvlib.clustering.positions import UNASSIGNED, Points, Positions
from mvlib.engine import Shards, ThreadEngine
from mvlib.engine.blocks import sample_rows, shard_rows, sum_by_chunks
from mvlib.utils.matrices import Matrix, by_chunks, dense, group_sums, squared_norms

SAMPLE_SIZE = 20_000
SAMPLE_ROWS_PER_CLUSTER = 50
ROWS_FOR_K = 2000
RESTARTS = 10
RUNS_KEPT = 3
MAX_SAMPLE_STEPS = 100
MAX_PASSES = 8
# Runs share one matrix product, up to about this many centres.
CENTRES_AT_ONCE = 500
# A run has converged when a step gains less than this share of its cost.
TOLERANCE = 1e-5
# Previous clusters are replaced only if their cost is this much higher,
HYSTERESIS = 0.1
# and higher by this share of the rows' squared lengths: tight clusters cost next to nothing.
LEAST_GAIN = 0.005
# Unit rows that are nearer than this differ by little more than float32's rounding.
RESOLUTION = 1e-3


class CentreSums(NamedTuple):
    """The sum and number of the rows nearest each centre, and their total squared distance."""

    sums: np.ndarray
    sizes: np.ndarray
    cost: Any


class Solution(NamedTuple):
    centres: np.ndarray
    sizes: np.ndarray
    cost: float


class Assignment(NamedTuple):
    cluster: np.ndarray
    distance: np.ndarray
    strength: np.ndarray  # 1 - distance / distance to the next centre: 0 on a border


def sample_positions(shards: Shards[Positions], n_rows: int, k: int, seed: int) -> Positions:
    size = max(SAMPLE_SIZE, SAMPLE_ROWS_PER_CLUSTER * k)
    return sample_rows(shards, n_rows, size, seed, "k-means")


def estimate_k(points: Matrix) -> float:
    """Estimate k as the points' effective dimension plus 1, since k clean clusters span k - 1."""
    points = points[:ROWS_FOR_K]
    n_points = points.shape[0]
    if sparse.issparse(points):
        gram = dense(points @ points.T).astype(float)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
    else:  # the columns' products are fewer, and have the same eigenvalues
        centred = points - points.mean(axis=0, dtype=float)
        gram = centred.T @ centred
    if gram.trace() < RESOLUTION**2 * n_points:
        return 1
    # Unreduced term vectors have hundreds of dimensions, which says little about their clusters.
    return float(1 + min(gram.trace() ** 2 / (gram**2).sum(), n_points**0.5))


def fit_kmeans(
    shards: Shards[Points],
    n_rows: int,
    sample: Points,
    k: int,
    seed: int,
    previous: np.ndarray | None = None,
) -> np.ndarray:
    """Return the centres, largest cluster first. Too few distinct rows give under k, none empty."""
    runs = best_of_restarts(sample, k, seed, previous=previous)
    if len(sample) < n_rows:
        runs = _lloyd(shards, sample.points, [r.centres for r in runs[:RUNS_KEPT]], MAX_PASSES)
    return largest_first(runs[0], sample.points)


def cluster(
    sample: Points, k: int, seed: int, restarts: int = RESTARTS, previous: np.ndarray | None = None
) -> Assignment:
    """Assign the sample by the best of `best_of_restarts`, largest cluster first."""
    best = best_of_restarts(sample, k, seed, restarts, previous)[0]
    return assign(sample.points, largest_first(best, sample.points))


def best_of_restarts(
    sample: Points, k: int, seed: int, restarts: int = RESTARTS, previous: np.ndarray | None = None
) -> list[Solution]:
    """Run k-means on the sample from k-means++ starts, and return the runs, the best first.

    `previous` has each row's cluster in an earlier model, or -1. Unless its cost is much
    higher, the warm start from those clusters is the only run returned.
    """
    points = sample.points
    starts = list(kmeans_plus_plus(points, min(k, len(sample)), seed, restarts))
    shards, _ = shard_rows(ThreadEngine(), Points(sample.keys, points))
    runs = _lloyd(shards, points, starts, MAX_SAMPLE_STEPS)
    if previous is None or previous.max() < 0:
        return runs
    start = _warm_start(points, previous, runs[0].centres)
    warm = _lloyd(shards, points, [start], MAX_SAMPLE_STEPS)
    allowance = max(HYSTERESIS * runs[0].cost, LEAST_GAIN * squared_norms(points).sum())
    return warm if warm[0].cost <= runs[0].cost + allowance else runs


def largest_first(run: Solution, points: Matrix) -> np.ndarray:
    """Sort the centres by size. Drop empty ones, and duplicates of a larger one up to rounding.

    Ties go by each cluster's first row in `points`, since rounding decides which run is the best.
    """
    n_points = points.shape[0]
    firsts = np.full(len(run.centres), n_points)
    np.minimum.at(firsts, assign(points, run.centres).cluster, np.arange(n_points))
    centres = run.centres[np.lexsort((firsts, -run.sizes))[: np.count_nonzero(run.sizes)]]
    exact = centres.astype(float)
    are_duplicates = offsets(exact, exact) + squared_norms(exact)[:, None] < RESOLUTION**2
    return centres[~np.tril(are_duplicates, -1).any(axis=1)]


def by_size(clusters: np.ndarray) -> np.ndarray:
    """List the clusters that have rows, largest first. Ties go by their first rows."""
    used, firsts, sizes = np.unique(clusters, return_index=True, return_counts=True)
    return used[np.lexsort((firsts, -sizes))]


def assign(points: Matrix, centres: np.ndarray) -> Assignment:
    def two_nearest(chunk: Matrix) -> np.ndarray:
        squares = offsets(chunk.astype(float), centres.astype(float))
        squares += squared_norms(chunk)[:, None]
        squares = np.pad(squares, ((0, 0), (0, 1)), constant_values=np.inf)
        two = np.sqrt(np.maximum(np.partition(squares, 1, axis=1)[:, :2], 0))
        return np.column_stack([squares.argmin(axis=1), two])

    best, nearest, following = by_chunks(two_nearest, points).T
    return Assignment(best.astype(np.int32), nearest, 1 - nearest / np.maximum(following, 1e-12))


def assign_usable(positions: Positions, centres: np.ndarray) -> Assignment:
    """Assign pages as `assign` does, but leave those without a position UNASSIGNED."""
    (best, distance, strength), usable = assign(positions.points, centres), positions.is_usable
    return Assignment(np.where(usable, best, np.int32(UNASSIGNED)), distance, strength * usable)


def _warm_start(points: Matrix, groups: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return len(candidates) centres: the largest groups' means, then the best candidates."""
    sizes = np.bincount(groups[groups >= 0])
    kept = np.argsort(-sizes, kind="stable")[: min(len(candidates), np.count_nonzero(sizes))]
    means = dense(group_sums(points, groups, len(sizes)))[kept] / sizes[kept, None]
    centres = list(means.astype(candidates.dtype))
    nearest, to_candidates = offsets(points, means).min(axis=1), offsets(points, candidates)
    while len(centres) < len(candidates):
        best = np.minimum(to_candidates, nearest[:, None]).sum(axis=0).argmin()
        centres.append(candidates[best])
        nearest = np.minimum(nearest, to_candidates[:, best])
    return np.array(centres)


def _lloyd(
    shards: Shards[Points], spare_points: Matrix, starts: Sequence[np.ndarray], max_steps: int
) -> list[Solution]:
    """Run Lloyd's algorithm from each start, best run first. The runs share each pass."""
    runs = [Solution(centres, np.zeros(len(centres)), np.inf) for centres in starts]
    moving = dict(enumerate(starts))
    for _ in progress.steps(range(max_steps)):
        by_run = shards.sum(sum_by_chunks, _centre_sums, np.array(list(moving.values())))
        for number, totals in zip(list(moving), map(CentreSums, *by_run), strict=True):
            centres = moving.pop(number)
            if runs[number].cost - totals.cost > TOLERANCE * abs(totals.cost):
                moving[number] = _move(centres, totals, spare_points)
            runs[number] = Solution(centres, totals.sizes, totals.cost)
        if not moving:
            break
    return sorted(runs, key=lambda run: run.cost)


def _move(centres: np.ndarray, totals: CentreSums, spare_points: Matrix) -> np.ndarray:
    """Move centres to their means, and empty ones to the points that fit worst."""
    moved = (totals.sums / np.maximum(totals.sizes, 1)[:, None]).astype(centres.dtype)
    if len(empty := np.flatnonzero(totals.sizes == 0)):
        distances = assign(spare_points, moved[totals.sizes > 0]).distance
        worst = np.argsort(-distances, kind="stable")[: len(empty)]
        # With nothing left to split off, a centre goes too far away for any unit row.
        moved[empty] = np.where(distances[worst, None] > RESOLUTION, dense(spare_points[worst]), 10)
    return moved


def offsets(points: Matrix, centres: np.ndarray) -> np.ndarray:
    """Return squared distances, (n_points, n_centres), less each point's squared length."""
    squares = points @ (-2 * centres.T)
    squares += squared_norms(centres)
    return squares


def _centre_sums(rows: Points, runs: np.ndarray) -> CentreSums:
    """Sum the rows for `runs`, (n_runs, k, n_columns). Each field has an entry per run."""
    points, (n_runs, k, _) = rows.points, runs.shape
    nearest, least = np.empty((len(rows), n_runs), np.int32), np.empty((len(rows), n_runs))
    for some in np.array_split(np.arange(n_runs), min(n_runs * k // CENTRES_AT_ONCE + 1, n_runs)):
        squares = offsets(points, np.concatenate(runs[some])).reshape(len(rows), len(some), k)
        nearest[:, some] = found = squares.argmin(axis=2)
        least[:, some] = np.take_along_axis(squares, found[..., None], 2)[..., 0]
    groups = (nearest + k * np.arange(n_runs, dtype=np.int32)).ravel()
    starts = n_runs * np.arange(len(rows) + 1, dtype=np.int32)
    cells = np.ones(len(groups), points.dtype), groups, starts
    sums = dense(sparse.csc_array(cells, shape=(n_runs * k, len(rows))) @ points)
    sizes = np.bincount(groups, minlength=n_runs * k).reshape(n_runs, k)
    costs = squared_norms(points).sum(dtype=float) + least.sum(axis=0)
    return CentreSums(sums.reshape(runs.shape), sizes, costs)


def kmeans_plus_plus(points: Matrix, k: int, seed: int, restarts: int) -> np.ndarray:
    """Return (restarts, k, n_columns) centres, each the best of a few drawn by squared distance.

    The restarts run together, so that the points are read once per centre for all of them.
    """
    n_points, lengths = points.shape[0], squared_norms(points)
    seeds = np.random.SeedSequence(seed).generate_state(restarts)
    generators = [np.random.RandomState(each) for each in seeds]
    nearest = np.full((restarts, n_points), np.inf, points.dtype)
    chosen, each = [], np.arange(restarts)
    for step in range(k):
        weights, n_drawn = (nearest, 2 + int(math.log(k))) if step else (np.ones_like(nearest), 1)
        drawn = np.array([_draw(*pair, n_drawn) for pair in zip(generators, weights, strict=True)])
        squares = -2 * dense(points[drawn.ravel()]) @ points.T
        squares = squares.reshape(restarts, n_drawn, n_points)
        squares += lengths
        squares += lengths[drawn, None]
        np.minimum(squares, nearest[:, None], out=squares)
        best = squares.sum(axis=2).argmin(axis=1)
        nearest = np.maximum(squares[each, best], 0)
        chosen.append(drawn[each, best])
    return dense(points[np.ravel(chosen, order="F")]).reshape(restarts, k, -1)


def _draw(generator: np.random.RandomState, weights: np.ndarray, count: int) -> np.ndarray:
    running = np.cumsum(weights, dtype=float)
    return np.searchsorted(running, generator.uniform(size=count) * running[-1])
