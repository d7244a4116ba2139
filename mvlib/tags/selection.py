"""Active learning: the untagged pages whose tags would lower the others' expected error most.

Let S invert the completion system, and C = ZᵀZ over untagged pages. Tagging a page with links z
moves the predictions by Z S z / (σ + zᵀSz) times the surprise in its tags. So the expected squared
error falls by the variance of those tags times zᵀSCSz / (σ + zᵀSz). Each choice updates S by
rank one, which makes pages like it worth less.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from mvlib import progress
from mvlib.engine.blocks import sample_rows
from mvlib.kcca.completion import LEAK, Completion
from mvlib.kcca.fit import SAMPLE_SIZE
from mvlib.tags.graph import TaggedRows, TagGraph
from mvlib.utils.matrices import by_chunks, present

# σ: how far a page's tags differ from its neighbours'. Low, so one page covers its duplicates.
NOISE = 0.1


def select_pages(graph: TagGraph, budget: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose pages from a fixed-size sample. Return their keys and expected gains, in order."""
    n_candidates = graph.rows.sum(lambda rows: _is_candidate(rows).sum())
    candidates = sample_rows(graph.rows, n_candidates, SAMPLE_SIZE, seed, "select", _is_candidate)
    links = candidates.main.astype(float)
    variance = _tag_variance(graph, candidates)

    inverse = np.linalg.inv(graph.affinity.system(graph.sums, LEAK))  # S
    influence = inverse @ graph.sums.missing @ inverse  # SCS
    uncertainty, reach = _quadratic(inverse, links), _quadratic(influence, links)
    chosen: list[int] = []
    gains = []
    for _ in progress.steps(range(min(budget, len(candidates)))):
        gain = variance * np.maximum(reach, 0) / (NOISE + uncertainty)
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        gains.append(gain[best])

        z = links[[best]]
        shift = (z @ inverse)[0] / (NOISE + uncertainty[best])
        pull = (z @ influence)[0] - reach[best] / 2 * shift
        _subtract_outer(inverse, (NOISE + uncertainty[best]) * shift, shift)
        _subtract_outer(influence, shift, pull)
        _subtract_outer(influence, pull, shift)
        reach = reach - 2 * (links @ shift) * (links @ pull)
        uncertainty = uncertainty - (NOISE + uncertainty[best]) * (links @ shift) ** 2
    return candidates.keys[chosen], np.array(gains)


def _quadratic(form: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Return zᵀ form z for each row z, from the few pairs of landmarks that it is linked to."""
    sizes = np.diff(links.indptr)
    slots = np.arange(sizes.max(initial=0)) < sizes[:, None]
    landmarks, weights = np.zeros(slots.shape, int), np.zeros(slots.shape)
    landmarks[slots], weights[slots] = links.indices, links.data
    among = form[landmarks[:, :, None], landmarks[:, None]]
    return np.einsum("ra,rab,rb->r", weights, among, weights)


def _subtract_outer(matrix: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Subtract an outer product in place. BLAS takes a C-ordered matrix's transpose uncopied."""
    blas.dger(-1, right, left, a=matrix.T, overwrite_a=True)


def _is_candidate(rows: TaggedRows) -> np.ndarray:
    return present(rows.main) & ~rows.is_tagged


def _tag_variance(graph: TagGraph, candidates: TaggedRows) -> np.ndarray:
    if not graph.sums.n_complete:  # before the first tag, every page is as uncertain as any other
        return np.ones(len(candidates))
    predict = Completion.solve(graph.affinity, graph.sums, rescale=False)

    def variance(rows: TaggedRows) -> np.ndarray:
        chances = predict(rows.main).clip(0, 1)
        return (chances * (1 - chances)).sum(axis=1) + 1e-6

    return by_chunks(variance, candidates)
