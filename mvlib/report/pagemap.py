"""A map of sampled pages, on which similar pages lie together."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.engine.blocks import Matrix, stack
from mvlib.engine.keys import draw
from mvlib.matrices import dense, unit_rows
from mvlib.naming import opening
from mvlib.report.content import Card, PageMap, Region

PAGES_ON_MAP = 2000
NEIGHBOURS = 12
STRANGERS = 30
STEPS = 150


class Sketch(NamedTuple):
    """A block's part of the sample."""

    texts: list[str]
    points: Matrix
    groups: np.ndarray

    @classmethod
    def of(
        cls, pages: pa.Table, points: Matrix, groups: np.ndarray, column: str = "text"
    ) -> "Sketch":
        texts = zip(opening(pages[column]).to_pylist(), pages["id"].to_pylist(), strict=True)
        return cls([text or id for text, id in texts], points, groups)


def drawn_rows(keys: np.ndarray, usable: np.ndarray, n_usable: int, seed: int) -> np.ndarray:
    """A block's rows in the sample."""
    return np.flatnonzero(usable & (draw(keys, seed, "map") * n_usable < PAGES_ON_MAP))


def map_pages(sketches: Sequence[Sketch], cards: Mapping[int, Card], seed: int) -> PageMap:
    """`cards` are the groups'. The largest region comes first."""
    texts = [text for sketch in sketches for text in sketch.texts]
    groups = np.concatenate([sketch.groups for sketch in sketches])
    places = lay_out(stack([sketch.points for sketch in sketches]), seed)
    regions = []
    for group, card in cards.items():
        if len(rows := np.flatnonzero(groups == group)):
            dots = [(places[row, 0], places[row, 1], texts[row]) for row in rows]
            regions.append(Region(card.link, dots))
    note = (
        f"{len(texts):,} pages; neighbours are alike, and long distances mean little. "
        "Point at a dot to read it, or click to open its group."
    )
    return PageMap("Map", sorted(regions, key=lambda region: -len(region.dots)), note)


def lay_out(points: Matrix, seed: int) -> np.ndarray:
    """(n_points, 2) places from 0 to 1: nearest neighbours attract, and random strangers repel.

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
        far = places[:, None] - places[rng.integers(n_points, size=(n_points, STRANGERS))]
        pull = (near / (1 + 0.1 * _squares(near))).mean(axis=1)
        push = (far / (0.1 + _squares(far))).mean(axis=1)
        # The pull slackens, so that dots do not end in heaps; the last term keeps islands near.
        places += rate * (pull * (0.15 + 0.4 * rate) + 4 * push - 0.03 * places)
    plane = np.column_stack([places.real, places.imag])
    return (plane - plane.min(axis=0)) / np.ptp(plane, axis=0)


def _squares(numbers: np.ndarray) -> np.ndarray:
    return numbers.real**2 + numbers.imag**2
