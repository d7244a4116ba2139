"""Duplicates: pages that are equal in all that a model reads, and so are learnt from once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers, hash_strings
from mvlib.utils.arrow import is_list, is_string
from mvlib.utils.ranking import ranks_among_equals

_KEY = " key"


def drop_duplicates(
    pages: Shards[pa.Table],
    columns: Sequence[str],
    limit: int = 1,
    prepare: Callable[[pa.Table], pa.Table] = pa.table,
) -> Shards[pa.Table]:
    """Keep the first `limit`, by id, of prepared pages that are equal in `columns`. One shuffle."""
    n_groups = len(pages)

    def spread(numbered: tuple[int, pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        number, block = numbered[0], prepare(numbered[1])
        block = _first_copies(block.append_column(_KEY, [_content_keys(block, columns)]), limit)
        yield number, block.take(np.zeros(0, int))  # so that no group is left without a schema
        for group, members in group_rows(block[_KEY].to_numpy(), n_groups):
            yield group, block.take(members)

    def merge(pieces: list[pa.Table]) -> pa.Table:
        return _first_copies(pa.concat_tables(pieces), limit).drop_columns(_KEY)

    return pages.numbered().regroup(spread, merge, n_groups)


def _first_copies(pages: pa.Table, limit: int) -> pa.Table:
    by_id = pc.sort_indices(pages["id"]).to_numpy()
    keys = pages[_KEY].to_numpy()[by_id]
    order = np.argsort(keys, kind="stable")
    rank = ranks_among_equals(keys[order])
    return pages.take(by_id[np.sort(order[rank < limit])])


def _content_keys(pages: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """Hash each row's cells in these columns, be they text, tags or vectors."""
    keys = np.zeros(len(pages), np.uint64)
    for name in columns:
        keys = hash_integers(keys + _cell_keys(pages[name].combine_chunks()))
    return keys


def _cell_keys(cells: pa.Array) -> np.ndarray:
    if is_list(cells.type):
        lists = cells.cast(pa.large_list(cells.type.value_type))
        rows = lists.value_parent_indices().to_numpy()
        places = ranks_among_equals(rows)
        keys = np.zeros(len(cells), np.uint64)
        np.add.at(keys, rows, hash_integers(_cell_keys(lists.flatten()) + hash_integers(places)))
        return keys
    if is_string(cells.type):
        return hash_strings(cells)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return cells.to_numpy(zero_copy_only=False).astype(float).view(np.uint64)
    return np.zeros(len(cells), np.uint64)  # no view reads such a column, and fitting says so
