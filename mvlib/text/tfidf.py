"""TF-IDF weights, with sublinear counts and smoothed document frequencies."""

import numpy as np
from scipy import sparse

from mvlib.utils.matrices import present, unit_rows


def document_frequencies(counts: sparse.csr_array) -> tuple[int, np.ndarray]:
    """Count the rows that have any column, and those that have each. These add up over blocks."""
    return present(counts).sum(), np.bincount(counts.indices, minlength=counts.shape[1])


def inverse_frequencies(n_rows: int, frequencies: np.ndarray) -> np.ndarray:
    return (1 + np.log((1 + n_rows) / (1 + frequencies))).astype(np.float32)


def tfidf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Return the weighted rows, at length 1."""
    weights = (1 + np.log(counts.data)) * idf[counts.indices]
    return unit_rows(sparse.csr_array((weights, counts.indices, counts.indptr), counts.shape))
