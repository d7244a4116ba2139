"""Where the marks of line plots and maps go. The templates draw them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mvlib.report.content import Item, Plot, Region

MAX_POINTS_PER_LINE = 400
MAX_TICKS = 7
MARGIN = 0.04  # of an axis, beyond the data
# As shares of a map's side.
LABEL_HEIGHT, CHARACTER_WIDTH = 0.04, 0.0165
MAX_LABEL_CHARACTERS = 20


class Axis(NamedTuple):
    """`low` and `high` are logarithms if the axis is logarithmic."""

    low: float
    high: float
    is_log: bool
    is_whole: bool

    @classmethod
    def around(cls, values: np.ndarray, is_log: bool) -> "Axis":
        scaled = np.log10(values) if is_log else values
        low, high = (scaled.min(), scaled.max()) if len(values) else (0, 1)
        is_flat = math.isclose(low, high, rel_tol=1e-6)
        margin = MARGIN * (max(abs(high), 1) if is_flat else high - low)
        return cls(low - margin, high + margin, is_log, bool((values % 1 == 0).all()))

    def place(self, values: np.ndarray) -> np.ndarray:
        """Scale values to their places along the axis, from 0 to 1."""
        return ((np.log10(values) if self.is_log else values) - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the (place, label) of a few round values."""
        if not self.is_log:
            values = _round_values(self.low, self.high, self.is_whole)
        elif self.high - self.low < 1:
            values = _round_values(10**self.low, 10**self.high, self.is_whole)
        else:
            powers = np.arange(math.floor(self.low), self.high)
            digits = [1, 2, 5] if self.high - self.low < 2.5 else [1]
            values = np.outer(10.0 ** powers[:: 1 + len(powers) // (MAX_TICKS + 2)], digits).ravel()
        ticks = zip(self.place(values), values, strict=True)
        return [(place, f"{value:,.10g}") for place, value in ticks if 0 <= place <= 1]


class Drawing(NamedTuple):
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, np.ndarray]  # (n_points, 2) places from 0 to 1


def draw_plot(plot: Plot) -> Drawing:
    lines = {label: _points(x, y, plot) for label, (x, y) in plot.lines.items()}
    every_x, every_y = np.vstack([np.zeros((0, 2)), *lines.values()]).T
    across, up = Axis.around(every_x, plot.log_x), Axis.around(every_y, plot.log_y)
    places = {label: np.c_[across.place(p[:, 0]), up.place(p[:, 1])] for label, p in lines.items()}
    return Drawing(across.ticks(), up.ticks(), places)


def place_labels(regions: Sequence[Region]) -> Iterator[tuple[float, float, Item]]:
    """Yield a short label in the thick of each region, unless it would cover an earlier one."""
    taken: list[tuple[float, float, float]] = []
    for label, dots in regions:
        places = np.array([complex(x, y) for x, y, _ in dots])
        middle = places[np.sqrt(abs(places - places[:, None])).sum(axis=1).argmin()]
        text = label.text.split(", ")[0][:MAX_LABEL_CHARACTERS]
        reach = CHARACTER_WIDTH * len(text) / 2
        x, y = min(max(middle.real, reach), 1 - reach), middle.imag
        if all(abs(x - x2) > reach + r2 or abs(y - y2) > LABEL_HEIGHT for x2, y2, r2 in taken):
            taken.append((x, y, reach))
            yield x, y, label._replace(text=text)


def _points(x: Sequence[float], y: Sequence[float], plot: Plot) -> np.ndarray:
    """Return the points that the axes can show, thinned if they are many."""
    points = np.array([x, y], float).T
    floors = np.where([plot.log_x, plot.log_y], 0, -np.inf)
    points = points[(np.isfinite(points) & (points > floors)).all(axis=1)]
    if len(points) <= MAX_POINTS_PER_LINE:
        return points
    spaced = (np.geomspace if plot.log_x else np.linspace)(1, len(points), MAX_POINTS_PER_LINE)
    return points[np.unique(spaced.round().astype(int)) - 1]


def _round_values(low: float, high: float, is_whole: bool) -> np.ndarray:
    """Return the multiples of a step of 1, 2 or 5 times a power of ten."""
    least = max((high - low) / MAX_TICKS, is_whole)
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= least)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
