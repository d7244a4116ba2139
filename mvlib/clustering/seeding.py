"""Greedy k-means++ (Arthur and Vassilvitskii), for several restarts at once."""

import math

import numpy as np

from mvlib.utils.matrices import Matrix, dense, squared_norms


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
