"""The E-step over one block of items. Training, final memberships and new items all use it.

Every item starts from the prior's mean, so its answer depends only on its counts and the model.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mvlib.engine.keys import draw
from mvlib.mpca.items import Items, lengths
from mvlib.mpca.kernels import Scratch, infer_items
from mvlib.mpca.model import TopicModel
from mvlib.utils.instructions import FLOATS_PER_LINE
from mvlib.utils.matrices import Csr, present, stack

# An item could keep every facet, so results are allocated for only a few items at a time.
MAX_WEIGHTS_PER_CALL = 2**22
# An item belongs to a facet from this weight up.
MEMBER_WEIGHT = 0.01
# From this density up, items have so many terms in common that they read Ω in tiles.
MIN_TILED_DENSITY = 0.04
# Together, a tile's sums and a strip of Ω about fill a core's cache.
TILE_ITEMS, STRIP_FLOATS = 48, 100_000


class Subset(NamedTuple):
    """The subset of items whose seeded random draw lies in [start, end)."""

    start: float = 0.0
    end: float = 1.0
    seed: int = 0
    purpose: str = ""

    def holds(self, keys: np.ndarray) -> np.ndarray:
        drawn = draw(keys, self.seed, self.purpose)
        return (self.start <= drawn) & (drawn < self.end)


class LengthWeights(NamedTuple):
    """The items' weights in the expected counts: pivot (L / pivot)^power for L tokens."""

    power: float = 1.0
    pivot: float = 1.0

    def masses(self, n_tokens: np.ndarray) -> np.ndarray:
        return self.pivot * (n_tokens / self.pivot) ** self.power


ALL_ITEMS, BY_LENGTH = Subset(), LengthWeights()


class Summary(NamedTuple):
    """Sums over the items that have any counts. Summaries of disjoint blocks add up."""

    n_items: int
    n_tokens: float
    log_likelihood: float
    entropy: float  # of the items' proportions, in nats
    sizes: np.ndarray  # (n_facets,) total weight
    n_members: np.ndarray  # (n_facets,)

    @property
    def perplexity(self) -> float:
        return math.exp(-self.log_likelihood / self.n_tokens)

    @property
    def facets_per_item(self) -> float:
        """The effective number of facets per item, the paper's 2^H(m|d)."""
        return math.exp(self.entropy / self.n_items)

    @property
    def effective_components(self) -> float:
        """The effective number of facets: the paper's 2^H(p), with p the mean proportions."""
        shares = self.sizes[self.sizes > 0] / self.n_items
        return math.exp(-shares @ np.log(shares))


class ItemStats(NamedTuple):
    """The statistics that a fit needs beforehand. Those of disjoint blocks add up."""

    n_items: int
    squared_lengths: float
    term_counts: np.ndarray
    label_counts: np.ndarray | None  # items per label, in a supervised fit

    @property
    def n_tokens(self) -> float:
        return float(self.term_counts.sum())

    @property
    def effective_items(self) -> float:
        """Kish's sample size: how many items of equal length would carry as much evidence."""
        return self.n_tokens**2 / self.squared_lengths


def count_items(block: Items) -> ItemStats:
    counts, labels = block.counts, block.labels
    used = _training_rows(block).astype(float)
    label_counts = None if labels is None else used @ labels.sign()
    return ItemStats(int(used.sum()), used @ lengths(counts) ** 2, used @ counts, label_counts)


def e_step(
    block: Items, model: TopicModel, batch: Subset, length_weights: LengthWeights = BY_LENGTH
) -> tuple[Summary, np.ndarray]:
    """Return the summary and the expected counts Σ_i r_ji γ_jki, float32 (n_terms, n_facets)."""
    expected = np.zeros(model.omega.shape, np.float32)
    wanted = _training_rows(block) & batch.holds(block.keys)
    return _infer(block.counts, model, wanted, expected, length_weights, block.labels)[1], expected


def summarise(block: Items, model: TopicModel, batch: Subset = ALL_ITEMS) -> Summary:
    """Infer the items as if they were new, without their labels, and return the summary."""
    return _infer(block.counts, model, batch.holds(block.keys))[1]


def infer(counts: sparse.csr_array, model: TopicModel) -> sparse.csr_array:
    """Return memberships, (n_items, n_facets). A row sums to 1, or is empty if it has no counts."""
    return _infer(counts, model, np.ones(counts.shape[0], bool))[0]


def proportions(memberships: sparse.csr_array, model: TopicModel) -> np.ndarray:
    """Return the memberships as a dense array. An item with no counts gets the prior's mean."""
    dense = memberships.toarray()
    dense[~present(memberships)] = model.alpha / model.alpha.sum(dtype=float)
    return dense


def _training_rows(block: Items) -> np.ndarray:
    """Mark the items that have counts and, in a supervised fit, a label."""
    return present(block.counts) & (block.labels is None or present(block.labels))


def _infer(
    counts: sparse.csr_array,
    model: TopicModel,
    wanted: np.ndarray,
    expected: np.ndarray | None = None,
    length_weights: LengthWeights = BY_LENGTH,
    labels: sparse.csr_array | None = None,
) -> tuple[sparse.csr_array, Summary]:
    n_facets, shape = model.n_facets, (counts.shape[0], model.n_facets)
    if expected is None:
        expected = np.zeros((0, n_facets), np.float32)
    sweeps = model.sweeps
    if labels is None:
        labels = sparse.csr_array(shape)
    else:
        sweeps = sweeps._replace(wide=0)
    # This decides the order in which memory is read, and no bit of an answer.
    is_tiled = counts.nnz > MIN_TILED_DENSITY * math.prod(counts.shape)
    by_facet = model.by_facet if is_tiled else model.omega[:0]
    n_tokens = lengths(counts)
    data = n_tokens, length_weights.masses(n_tokens), Csr.of(counts), Csr.of(labels)
    parameters = model.omega, by_facet, model.alpha, float(model.entropic_weight), sweeps
    scratch = _scratch(counts, n_facets, is_tiled)

    rows = np.flatnonzero(wanted & present(counts))
    parts, log_likelihood = [], 0.0
    for some in np.array_split(rows, len(rows) * n_facets // MAX_WEIGHTS_PER_CALL + 1):
        capacity = len(some) * n_facets
        starts, facets = np.zeros(len(some) + 1, np.int64), np.empty(capacity, np.uint32)
        found = Csr(starts, facets, np.empty(capacity))
        log_likelihood += infer_items(some, *data, *parameters, scratch, found, expected)
        used = slice(starts[-1])
        arrays = found.values[used].copy(), facets[used].astype(np.int32), starts
        parts.append(sparse.csr_array(arrays, shape=(len(some), n_facets)))

    packed = stack(parts)
    weights, facets = packed.data, packed.indices
    starts = packed.indptr[np.searchsorted(rows, np.arange(shape[0] + 1))]
    summary = Summary(
        n_items=len(rows),
        n_tokens=n_tokens[rows].sum(),
        log_likelihood=log_likelihood,
        entropy=-(weights * np.log(weights)).sum(),
        sizes=np.bincount(facets, weights, n_facets).astype(float),
        n_members=np.bincount(facets[weights >= MEMBER_WEIGHT], minlength=n_facets),
    )
    return sparse.csr_array((weights, facets, starts), shape=shape), summary


def _scratch(counts: sparse.csr_array, n_facets: int, is_tiled: bool) -> Scratch:
    tile, strip = 1, counts.shape[1]
    if is_tiled:
        tile, strip = TILE_ITEMS, max(STRIP_FLOATS // n_facets, 1)
    width = (np.diff(counts.indptr).max(initial=0) // FLOATS_PER_LINE + 1) * FLOATS_PER_LINE
    return Scratch(
        strip=strip,
        thetas=np.empty((tile, n_facets), np.float32),
        shares=np.empty((tile, n_facets), np.float32),
        cursors=np.empty(tile, np.int64),
        live=np.empty(n_facets, np.uint32),
        ratio=_aligned_zeros(width),
        table=_aligned_zeros(n_facets * width).reshape(n_facets, width),
    )


def _aligned_zeros(size: int) -> np.ndarray:
    """Return zeros aligned to a cache line, so that no SIMD vector straddles two lines."""
    zeros = np.zeros(size + FLOATS_PER_LINE, np.float32)
    return zeros[-zeros.ctypes.data // zeros.itemsize % FLOATS_PER_LINE :][:size]
