"""Small matrix operations that take dense and sparse rows alike.

A row is missing from a sparse view if it has no entries, and from a dense view if it is NaN.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from mvlib.utils.jit import vectorised

Matrix: TypeAlias = np.ndarray | sparse.csr_array

# Kernel values are held for this many rows at a time, whatever the size of a block.
CHUNK_ROWS = 4096
# Above this size, Lanczos finds the top eigenvalue sooner than a dense solver does.
LANCZOS_SIZE = 200
# A column is redundant when less than this share of it is new.
RANK_TOLERANCE = 1e-12
# A wide dense factor is read in strips of this many columns, which stay in the cache.
STRIP = 512


def chunks(n_rows: int) -> Iterator[slice]:
    """Yield slices of rows: at least one, so that an empty block's result has the right width."""
    for start in range(0, max(n_rows, 1), CHUNK_ROWS):
        yield slice(start, start + CHUNK_ROWS)


def by_chunks(function: Callable[[Any], Any], rows: Any) -> Any:
    """Compute a row-wise `function(rows)` a chunk at a time, to bound its wide working arrays."""
    n_rows = rows.shape[0] if sparse.issparse(rows) else len(rows)
    return stack([function(rows[chunk]) for chunk in chunks(n_rows)])


def stack(matrices: Sequence[Any]) -> Any:
    """Stack matrices of one kind, dense or sparse, one below the other."""
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    return np.concatenate(matrices)


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def present(view: Any) -> np.ndarray:
    return np.diff(view.indptr) > 0 if sparse.issparse(view) else ~np.isnan(view[:, :1]).any(axis=1)


def row_sums(matrix: Any) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1], matrix.dtype)


def squared_norms(matrix: Any) -> np.ndarray:
    if sparse.issparse(matrix):
        return row_sums(matrix.power(2))
    return np.einsum("ij,ij->i", matrix, matrix)


def scale_rows(matrix: Any, factors: np.ndarray) -> Any:
    if not sparse.issparse(matrix):
        return matrix * factors[:, None]
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, with 0 where a value is not positive."""
    is_positive = values > np.finfo(values.dtype).tiny
    return np.divide(1, values, out=np.zeros_like(values), where=is_positive)


def unit_rows(matrix: Any) -> Any:
    """Scale each row to length 1. Rows of zeros stay zero."""
    return scale_rows(matrix, reciprocal(np.sqrt(squared_norms(matrix))))


def group_sums(rows: Matrix, groups: np.ndarray, n_groups: int) -> Any:
    """Sum each group's rows into (n_groups, n_columns). Rows of group -1 are left out."""
    members = np.flatnonzero(groups >= 0).astype(np.int32)
    cells = np.ones(len(members), rows.dtype), (groups[members].astype(np.int32), members)
    return sparse.csr_array(cells, shape=(n_groups, len(groups))) @ rows


def group_means(rows: np.ndarray, groups: np.ndarray, n_groups: int = 0) -> np.ndarray:
    """Return the mean of each group's dense rows, and zeros for an empty group."""
    sizes = np.bincount(groups, minlength=n_groups).astype(rows.dtype)
    return group_sums(rows, groups, len(sizes)) * reciprocal(sizes)[:, None]


def one_hot(groups: np.ndarray, n_groups: int) -> sparse.csr_array:
    """Encode `groups`, (n_rows,) or (n_rows, n_levels), as (n_rows, n_groups), skipping -1."""
    cells = np.nonzero(groups >= 0)
    marks = np.ones(len(cells[0])), (cells[0], groups[cells])
    return sparse.csr_array(marks, (len(groups), n_groups))


def top_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` positive eigenvalues, largest first, and their vectors as columns."""
    size = len(symmetric)
    if not size:
        return np.zeros(0), np.zeros((0, 0))
    wanted = max(size - count, 0), size - 1
    values, vectors = linalg.eigh(symmetric.astype(float), subset_by_index=wanted, driver="evx")
    kept = np.flatnonzero(values > max(1e-10 * values[-1], 0))[::-1]
    return values[kept], with_fixed_signs(vectors[:, kept])


def top_eigenvalue(symmetric: np.ndarray) -> float:
    if len(symmetric) <= LANCZOS_SIZE or not symmetric.any():
        return np.linalg.eigvalsh(symmetric).max(initial=0)
    start = np.random.default_rng(0).standard_normal(len(symmetric))
    return eigsh(symmetric, k=1, which="LA", v0=start, return_eigenvectors=False)[0]


def with_fixed_signs(columns: np.ndarray) -> np.ndarray:
    """Make each column's largest entry positive, so that machines agree."""
    largest = np.take_along_axis(columns, np.abs(columns).argmax(axis=0)[None], axis=0)
    return columns * np.sign(largest)


def pivoted_cholesky(gram: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pivot rows, most novel first, and the Cholesky factor L of their Gram matrix.

    This partial Gram-Schmidt stops when no row has more than `tolerance` of the largest diagonal
    entry left.
    """
    largest = gram.diagonal().max(initial=0)
    if largest <= 0:
        return np.zeros(0, int), np.zeros((0, 0))
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, tol=tolerance * largest, lower=True)
    return pivots[:rank] - 1, np.tril(factor[:rank, :rank])


def inverse_root(gram: np.ndarray, ridge: float) -> np.ndarray:
    """Return the (size, rank) matrix W with Wᵀ(G + κI)W = I, for the Gram matrix G.

    κ is `ridge` times G's top eigenvalue. The columns of G may have any scale.
    """
    if ridge:
        gram = gram + ridge * top_eigenvalue(gram) * np.eye(len(gram))
    scale = reciprocal(np.sqrt(np.maximum(gram.diagonal(), 0), dtype=float))
    pivots, factor = pivoted_cholesky(scale[:, None] * gram * scale, RANK_TOLERANCE)
    root = np.zeros((len(gram), len(pivots)))
    if len(pivots):
        root[pivots] = linalg.lapack.dtrtri(factor, lower=True)[0].T
    return scale[:, None] * root


class Csr(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array, dtype: DTypeLike = np.float32) -> "Csr":
        """Convert to fixed types, so numba compiles once. Unsigned indices need no sign check."""
        return cls(
            np.require(matrix.indptr, np.int64, ["C", "W"]),
            np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32),
            np.require(matrix.data, dtype, ["C", "W"]),
        )


def product(left: Any, right: np.ndarray) -> np.ndarray:
    """Return left @ right. For sparse times wide and dense, this is about twice SciPy's speed."""
    if not sparse.issparse(left) or right.shape[1] < STRIP:
        return left @ right
    dtype = np.result_type(left.dtype, right.dtype, np.float32)
    right = np.require(right, dtype, ["C", "W"])
    sums = np.zeros((left.shape[0], right.shape[1]), dtype)
    _add_product(Csr.of(left.tocsr(), dtype), right, sums)
    return sums


@vectorised
def _add_product(left: Csr, right: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, right.shape[1], STRIP):
        columns = range(np.uint64(start), np.uint64(min(start + STRIP, right.shape[1])))
        for row in range(len(sums)):
            for cell in range(left.starts[row], left.starts[row + 1]):
                source, weight = left.columns[cell], left.values[cell]
                for column in columns:
                    sums[row, column] += weight * right[source, column]
