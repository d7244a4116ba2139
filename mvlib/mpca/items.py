"""Blocks of items: their counts of terms and, in a supervised fit, their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.keys import hash_integers
from mvlib.errors import MvlibError
from mvlib.text.lexicon import ABSENT
from mvlib.text.terms import count_matrix
from mvlib.text.vocabulary import count_strings, most_frequent
from mvlib.utils.arrow import list_starts

# Each label becomes a facet, so a column with more values is surely something else.
MAX_LABELS = 20_000


@dataclass(frozen=True)
class Items(Rows):
    """A block of the items, pages or words, that get facets."""

    counts: sparse.csr_array  # (n_items, n_terms), from `as_counts`
    labels: sparse.csr_array | None = None  # (n_items, n_facets) marks, in a supervised fit


def as_counts(matrix: np.ndarray | sparse.sparray) -> sparse.csr_array:
    """Convert counts to the blocks' form: float32 CSR, in term order, with no stored zeros."""
    counts = sparse.csr_array(matrix, dtype=np.float32)
    if not (counts.has_canonical_format and counts.data.all()):
        counts = counts.copy()
        counts.sum_duplicates()
        counts.eliminate_zeros()
    return counts


def lengths(counts: sparse.csr_array) -> np.ndarray:
    """Return each item's number of tokens, summed in float64."""
    return counts @ np.ones(counts.shape[1])


def content_keys(counts: sparse.csr_array) -> np.ndarray:
    """Hash rows into keys, for items without ids. Unlike row numbers, these survive a shuffle."""
    cells = counts.indices.astype(np.uint64) << np.uint64(32) | counts.data.view(np.uint32)
    running = np.append(np.uint64(0), np.cumsum(hash_integers(cells)))
    return hash_integers(np.diff(running[counts.indptr]))


def thin(block: Items, share: float, seed: int) -> sparse.csr_array:
    """Subsample the counts without replacement, keeping each token with probability `share`."""
    counts = block.counts.copy()
    # Blocks do not depend on the engine, so neither does a generator that their keys seed.
    generator = np.random.default_rng([seed, *block.keys[:1].tolist()])
    fraction, whole = np.modf(counts.data)
    fraction *= generator.random(len(fraction)) < share
    counts.data[:] = generator.binomial(whole.astype(np.int64), share) + fraction
    return as_counts(counts)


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
    yield count_strings(pages["labels"].combine_chunks().flatten())
