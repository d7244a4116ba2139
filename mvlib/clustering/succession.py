"""From one fit to the next: where an earlier model puts today's pages.

Its space cannot be compared with the new one, as terms and landmarks differ. Its groups can: their
members' means in the new space are the start, and their overlap with the new groups decides ids.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import Rows, stack_rows
from mvlib.engine.keys import hash_strings
from mvlib.errors import MvlibError


def inherited_groups(pages: Shards[pa.Table], sample: Rows, parent: Any) -> np.ndarray:
    """For each row of the sample, the position of its cluster or leaf in `parent`, or -1."""
    found = stack_rows(pages.collect(_groups_of, np.sort(sample.keys), parent))
    order = np.argsort(found.keys)
    return found.views[0][order[np.searchsorted(found.keys[order], sample.keys)]]


def count_groups(groups: np.ndarray | None) -> int | None:
    return None if groups is None else len(np.unique(groups[groups >= 0]))


def one_hot(groups: np.ndarray, n_groups: int) -> sparse.csr_array:
    """(n_rows, n_groups); a row of group -1 is empty."""
    rows = np.flatnonzero(groups >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, groups[rows])), (len(groups), n_groups))


def _groups_of(pages: pa.Table, wanted: np.ndarray, parent: Any) -> Rows:
    keys = hash_strings(pages["id"])
    is_wanted = np.isin(keys, wanted)
    pages = pages.filter(is_wanted)
    for name in set(parent.space.columns) - set(pages.column_names):  # a view that was dropped
        pages = pages.append_column(name, pa.nulls(len(pages)))
    try:
        groups = parent.groups_of(pages)
    except MvlibError:  # a view holds something else by now, such as longer vectors
        groups = np.full(len(pages), -1)
    return Rows(keys[is_wanted], (groups,))
