"""The labels of a supervised fit, from the column `labels` of pages."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.text.lexicon import ABSENT
from mvlib.text.terms import count_matrix
from mvlib.text.vocabulary import most_frequent, tally
from mvlib.utils.arrow import list_starts

# Each label becomes a facet, so a column with more values is surely something else.
MAX_LABELS = 20_000


def label_names(pages: Shards[pa.Table]) -> list[str]:
    """List the pages' distinct labels, commonest first."""
    found = most_frequent(pages, _count_labels, MAX_LABELS)
    if not 0 < found.n_distinct <= MAX_LABELS:
        raise MvlibError(
            f"Supervised facets need 1 to {MAX_LABELS:,} distinct labels, and the input has "
            f"{found.n_distinct:,}. Name their column with --label-column."
        )
    return found.table["word"].to_pylist()


def label_matrix(pages: pa.Table, names: Sequence[str]) -> sparse.csr_array:
    """Mark each page's labels, in (n_pages, len(names))."""
    labels = pages["labels"].combine_chunks()
    columns = pc.index_in(labels.flatten(), pa.array(names)).fill_null(ABSENT).to_numpy()
    return count_matrix(columns, list_starts(labels), len(names))


def _count_labels(pages: pa.Table) -> Iterator[pa.Table]:
    yield tally(pages["labels"].combine_chunks().flatten())
