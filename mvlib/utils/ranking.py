"""Ranks: the best few rows of each group or entries of each row, and places among keys."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.utils.jit import compiled

BISECTIONS = 8


class TopK:
    """The first `size` rows of each `group` of a table, by descending `score`, then by `id`."""

    def __init__(self, rows: pa.Table, size: int) -> None:
        rows = rows.sort_by([("group", "ascending"), ("score", "descending"), ("id", "ascending")])
        rank = ranks_among_equals(rows["group"].to_numpy())
        self.rows = rows.take(np.flatnonzero(rank < size))
        self.size = size

    def __add__(self, other: "TopK") -> "TopK":
        return TopK(pa.concat_tables([self.rows, other.rows]), self.size)

    def by_group(self, n_groups: int) -> list[list[dict]]:
        groups: list[list[dict]] = [[] for _ in range(n_groups)]
        for row in self.rows.to_pylist():
            groups[row["group"]].append(row)
        return groups


def ranks_among_equals(ordered: np.ndarray) -> np.ndarray:
    """Count the equal entries before each entry of a sorted array: 0 1 0 0 1 for 3 3 5 8 8."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def indices_in(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Return each key's index in `sorted_keys`, or -1."""
    places = np.searchsorted(sorted_keys, keys)
    is_found = np.searchsorted(sorted_keys, keys, side="right") > places
    return np.where(is_found, places, -1)


def ranked_cells(matrix: sparse.csr_array, least: float = 0) -> tuple[np.ndarray, ...]:
    """Return the (rows, columns, values) of the entries, each row's by falling value.

    Values below `least` are left out, unless they are a row's first.
    """
    cells = matrix.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    order = order[(cells.data[order] >= least) | (np.diff(cells.row[order], prepend=-1) > 0)]
    return cells.row[order], cells.col[order].astype(np.int32), cells.data[order]


def largest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (columns, values), each (n_rows, count): each row's largest first, ties by column."""
    shape = len(matrix), min(count, matrix.shape[1])
    columns, values = np.empty(shape, np.int32), np.empty(shape, matrix.dtype)
    if columns.size:
        _insert_largest(np.require(matrix, requirements=["C", "W"]), columns, values)
    return columns, values


@compiled
def _insert_largest(matrix: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Fill `columns` and `values` by insertion sort, from the entries that reach a floor."""
    last = columns.shape[1] - 1
    for row in range(len(matrix)):
        floor, n_seen = _floor(matrix[row], last + 1), 0
        for column in range(matrix.shape[1]):
            value = matrix[row, column]
            if not value < floor and (n_seen <= last or value > values[row, last]):
                place = min(n_seen, last)
                while place and value > values[row, place - 1]:
                    columns[row, place] = columns[row, place - 1]
                    values[row, place] = values[row, place - 1]
                    place -= 1
                columns[row, place], values[row, place] = column, value
                n_seen += 1


@compiled
def _floor(entries: np.ndarray, count: int) -> np.float32:
    """Return a value that `count` entries reach, and few more. Bisection's counts vectorise."""
    floor, low, high = np.float32(-np.inf), np.float32(0), np.float32(2)  # where similarities lie
    for _ in range(BISECTIONS):
        middle, n_above = np.float32((low + high) / 2), np.int32(0)
        for column in range(len(entries)):
            n_above = np.int32(n_above + (entries[column] >= middle))
        if n_above < count:
            high = middle
        else:
            floor = low = middle
    return floor
