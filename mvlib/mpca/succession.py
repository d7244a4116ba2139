"""From one fit to the next: carrying a model over to new terms, and comparing its facets."""

from dataclasses import replace

import numpy as np

from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.sums import add
from mvlib.lineage import Overlap
from mvlib.mpca import mstep
from mvlib.mpca.estep import Batch, Census, infer, summarise
from mvlib.mpca.model import Model

SAMPLE_ITEMS_PER_FACET = 200


def carry_over(model: Model, old_terms: np.ndarray, census: Census) -> Model:
    """The model over the census's terms; `old_terms` has each one's old number, or -1.

    A new term is as likely in every facet as in the corpus, so it starts out favouring none.
    """
    frequencies = (census.term_counts / census.n_tokens).astype(np.float32)
    omega = np.where(old_terms[:, None] < 0, frequencies[:, None], model.omega[old_terms])
    return replace(model, omega=mstep.normalise(omega))


def largest_facets(items: Shards[Rows], model: Model, n_facets: int) -> np.ndarray:
    """The columns of Ω, or the `n_facets` of them that hold most of these items."""
    if model.n_facets <= n_facets:
        return model.omega
    return model.omega[:, np.argsort(-items.sum(summarise, model).sizes, kind="stable")[:n_facets]]


def facet_overlap(items: Shards[Rows], n_items: int, old: Model, new: Model, seed: int) -> Overlap:
    """By members and, with the weight of one member, by terms: a dead facet has nothing else."""
    sample = Batch(0, SAMPLE_ITEMS_PER_FACET * new.n_facets / n_items, seed, "overlap")
    return add(items.sum(_overlap, old, new, sample), Overlap.of(old.omega, new.omega))


def _overlap(block: Rows, old: Model, new: Model, sample: Batch) -> Overlap:
    counts = block.views[0][np.flatnonzero(sample.holds(block.keys))]
    return Overlap.of(*(infer(counts, model).astype(np.float32) for model in (old, new)))
