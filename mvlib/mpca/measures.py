"""Measures of a model and its facets: held-out perplexity, coherence, exclusivity, duplicates."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from mvlib.engine import Shards
from mvlib.mpca.estep import Subset, infer
from mvlib.mpca.items import Items, as_counts, lengths, thin
from mvlib.mpca.model import TopicModel
from mvlib.mpca.mstep import MIN_PROBABILITY
from mvlib.utils.jit import vectorised
from mvlib.utils.matrices import Csr, present
from mvlib.utils.ranking import largest

# Mixed into every prediction, so that no one token has a boundless cost.
UNIFORM_SHARE = 1e-4
# Facets are duplicates from this Bhattacharyya coefficient up; identical ones reach 1.
DUPLICATE_OVERLAP = 0.98
FACETS_PER_CHUNK = 256
NO_DUPLICATE = -1


def held_out_perplexity(
    items: Shards[Items], model: TopicModel, batch: Subset, seed: int
) -> float | None:
    """Return the perplexity of half of each item's tokens given the rest (document completion).

    Terms that training never saw are left out, since they say nothing about the facets. The
    result is None if the `batch` of items has no other tokens to predict.
    """
    is_known = model.omega.max(axis=1) > 10 * MIN_PROBABILITY
    log_likelihood, n_tokens = items.sum(_complete, model, is_known, batch, seed)
    return math.exp(-log_likelihood / n_tokens) if n_tokens else None


def top_terms(omega: np.ndarray, n: int, frequencies: np.ndarray | None = None) -> np.ndarray:
    """Return each facet's `n` most probable terms in order, (n_facets, n).

    Given the corpus's `frequencies`, rank by Ω log(Ω / f) instead, for the most distinctive.
    """
    ranked = []
    for scores in _chunks(omega):
        if frequencies is not None:
            seen = frequencies > 0
            scores = np.where(seen, scores * np.log(scores / np.where(seen, frequencies, 1)), -1)
        ranked.append(largest(scores, n)[0])
    return np.concatenate(ranked)


def coherence(items: Shards[Items], top: np.ndarray) -> np.ndarray:
    """Return each facet's mean NPMI over pairs of its `top` terms, by co-occurrence in items.

    NPMI is -1 if two terms never co-occur, 0 if they are independent, and 1 if they always do.
    """
    pairs = np.array(list(itertools.combinations(range(top.shape[1]), 2)) or [(0, 0)])
    n_items, alone, together = items.sum(_count_cooccurrences, top, pairs)
    joint = together / n_items
    independent = alone[:, pairs].prod(axis=2) / n_items**2
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(joint / independent) / -np.log(joint)
    return np.select([joint == 0, joint == 1], [-1, 1], npmi).mean(axis=1)


def exclusivity(omega: np.ndarray, top: np.ndarray) -> np.ndarray:
    """Return each facet's mean share of its `top` terms' total probability over all facets."""
    own = np.take_along_axis(omega.T, top, 1)
    return (own / omega.sum(axis=1, dtype=float)[top]).mean(axis=1)


def duplicates(omega: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return, for each facet, the larger facet that it duplicates, or NO_DUPLICATE."""
    roots = np.sqrt(omega)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    found = []
    for number, chunk in enumerate(_chunks(roots)):
        own_rank = rank[number * FACETS_PER_CHUNK :][: len(chunk), None]
        overlap = (chunk @ roots) * (rank < own_rank)
        is_duplicate = overlap.max(axis=1) >= DUPLICATE_OVERLAP
        found.append(np.where(is_duplicate, overlap.argmax(axis=1), NO_DUPLICATE))
    return np.concatenate(found)


def _chunks(omega: np.ndarray) -> Iterator[np.ndarray]:
    """Yield facets as rows, a few at a time, so that no temporary is the size of the model."""
    for start in range(0, omega.shape[1], FACETS_PER_CHUNK):
        yield np.ascontiguousarray(omega[:, start : start + FACETS_PER_CHUNK].T)


def _count_cooccurrences(
    block: Items, top: np.ndarray, pairs: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray]:
    counts = block.counts
    items_by_term = counts.astype(bool).T.tocsr()
    by_rank = [items_by_term[terms] for terms in top.T]
    alone = np.diff(items_by_term.indptr)[top].astype(float)
    together = [np.diff(by_rank[a].multiply(by_rank[b]).indptr) for a, b in pairs]
    return int(present(counts).sum()), alone, np.array(together, float).T


def _complete(
    block: Items, model: TopicModel, is_known: np.ndarray, batch: Subset, seed: int
) -> tuple[float, float]:
    block = block[np.flatnonzero(batch.holds(block.keys))]
    known = as_counts(block.counts.multiply(is_known))
    seen = thin(Items(block.keys, known), 0.5, seed)
    hidden = as_counts(known - seen)
    memberships = infer(seen, model)
    mixed = np.zeros(hidden.nnz)
    _mix_at(Csr.of(hidden), Csr.of(memberships), model.omega, mixed)
    # The posterior mean, β / Σβ: unlike the memberships, it rules out no facet.
    n_seen = np.repeat(lengths(seen), np.diff(hidden.indptr))
    from_prior = (model.omega @ model.alpha)[hidden.indices]
    predicted = (n_seen * mixed + from_prior) / (n_seen + model.alpha.sum())
    predicted = (1 - UNIFORM_SHARE) * predicted + UNIFORM_SHARE / len(model.omega)
    return hidden.data @ np.log(predicted), hidden.data.sum(dtype=float)


@vectorised
def _mix_at(cells: Csr, memberships: Csr, omega: np.ndarray, mixed: np.ndarray) -> None:
    """Add Σ_k m_ik Ω_jk to `mixed`, for the stored cells (i, j) only."""
    for item in range(len(cells.starts) - 1):
        for cell in range(cells.starts[item], cells.starts[item + 1]):
            for place in range(memberships.starts[item], memberships.starts[item + 1]):
                probability = omega[cells.columns[cell], memberships.columns[place]]
                mixed[cell] += memberships.values[place] * probability
