"""The best few rows of each group, as a result that adds up."""

import numpy as np
import pyarrow as pa

from mvlib.utils.ranking import ranks_among_equals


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
