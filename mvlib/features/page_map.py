"""A map of sampled pages in two dimensions, on which similar pages lie together."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from mvlib.clustering.positions import UNASSIGNED
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.keys import draw
from mvlib.text.naming import snippets
from mvlib.utils.matrices import Matrix, dense, stack, unit_rows

Locate = Callable[[Any], tuple[Matrix, np.ndarray]]  # from rows to their points and groups

PAGES_ON_MAP = 2000
NEIGHBOURS = 12
NEGATIVE_SAMPLES = 30
STEPS = 150


def map_table(
    blocks: Shards[tuple[pa.Table, Rows]], locate: Locate, n_pages: int, seed: int
) -> pa.Table:
    """Lay out a sample of the `n_pages` that have a group, as (group, id, snippet, x, y)."""
    tables, points = zip(*blocks.collect(_sample, locate, n_pages, seed), strict=True)
    x, y = lay_out(stack(points), seed).T
    return pa.concat_tables(tables).append_column("x", [x]).append_column("y", [y])


def _sample(
    block: tuple[pa.Table, Rows], locate: Locate, n_pages: int, seed: int
) -> tuple[pa.Table, Matrix]:
    pages, rows = block
    drawn = np.flatnonzero(draw(rows.keys, seed, "map") * n_pages < PAGES_ON_MAP)
    points, groups = locate(rows[drawn])
    placed = np.flatnonzero(groups != UNASSIGNED)
    pages = pages.select(["id", "text"]).take(drawn[placed])
    columns = {"group": groups[placed], "id": pages["id"], "snippet": snippets(pages["text"])}
    return pa.table(columns), points[placed]


def lay_out(points: Matrix, seed: int) -> np.ndarray:
    """Return (n_points, 2) places from 0 to 1. Nearest neighbours attract; random points repel.

    Places are complex numbers while they move.
    """
    n_points = points.shape[0]
    rng = np.random.default_rng(seed)
    if n_points < 3:
        return rng.uniform(0.2, 0.8, (n_points, 2))
    points = unit_rows(points.astype(np.float32))
    cosines = dense(points @ points.T)
    count = min(NEIGHBOURS, n_points // 3)
    neighbours = np.argpartition(np.eye(n_points) - cosines, count - 1, axis=1)[:, :count]
    # Points that are alike have like cosines, so any projection of those starts them together.
    places = (cosines - cosines.mean(axis=0)) @ rng.normal(size=(n_points, 2)) @ [1, 1j]
    places = 3 * places / (places.std() + 1e-3) + rng.normal(0, 0.1, (n_points, 2)) @ [1, 1j]
    for rate in np.linspace(1, 0.02, STEPS):
        near = places[neighbours] - places[:, None]
        far = places[:, None] - places[rng.integers(n_points, size=(n_points, NEGATIVE_SAMPLES))]
        pull = (near / (1 + 0.1 * _squares(near))).mean(axis=1)
        push = (far / (0.1 + _squares(far))).mean(axis=1)
        # The pull weakens, so that points do not pile up; the last term keeps groups near.
        places += rate * (pull * (0.15 + 0.4 * rate) + 4 * push - 0.03 * places)
    plane = np.column_stack([places.real, places.imag])
    return (plane - plane.min(axis=0)) / np.ptp(plane, axis=0)


def _squares(numbers: np.ndarray) -> np.ndarray:
    return numbers.real**2 + numbers.imag**2
