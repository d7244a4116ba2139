"""The labels of a supervised fit, from tables whose column `labels` holds one or a list."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.arrow import is_list, list_starts
from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.text.lexicon import ABSENT
from mvlib.text.terms import count_matrix
from mvlib.text.vocabulary import most_frequent, tally

# Each label becomes a facet, so a column with more values is surely something else.
MAX_LABELS = 20_000


def label_names(tables: Shards[pa.Table], setting: str) -> list[str]:
    """Commonest first. `setting` is how the user names the column."""
    found = most_frequent(tables, _count_labels, MAX_LABELS)
    if not 0 < found.n_distinct <= MAX_LABELS:
        raise MvlibError(
            f"Supervised facets need 1 to {MAX_LABELS:,} distinct labels, and the input has "
            f"{found.n_distinct:,}. Name their column with {setting}."
        )
    return found.table["word"].to_pylist()


def label_matrix(table: pa.Table, names: list[str]) -> sparse.csr_array:
    """(n_rows, len(names)), with an entry for each of a row's labels."""
    labels, starts = flat_labels(table)
    columns = pc.index_in(labels, pa.array(names)).fill_null(ABSENT).to_numpy()
    return count_matrix(columns, starts, len(names))


def flat_labels(table: pa.Table) -> tuple[pa.Array, np.ndarray]:
    """All labels as strings, and where each row's start."""
    labels = table["labels"].combine_chunks()
    if is_list(labels.type):
        return labels.flatten().cast(pa.string()), list_starts(labels)
    return labels.cast(pa.string()), np.arange(len(labels) + 1)


def _count_labels(table: pa.Table) -> Iterator[pa.Table]:
    labels, _ = flat_labels(table)
    yield tally(labels)
