"""Ranks: the best few rows of each group or entries of each row, and places among keys."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.utils.jit import compiled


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
    """Fill `columns` and `values` by insertion sort. Few entries are large enough to need it."""
    last = columns.shape[1] - 1
    for row in range(len(matrix)):
        least = matrix[row, 0]
        for column in range(matrix.shape[1]):
            value = matrix[row, column]
            if value > least or column <= last:
                place = min(column, last)
                while place and value > values[row, place - 1]:
                    columns[row, place] = columns[row, place - 1]
                    values[row, place] = values[row, place - 1]
                    place -= 1
                columns[row, place], values[row, place] = column, value
                least = values[row, min(column, last)]
