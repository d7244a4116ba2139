"""Warm starts: an earlier model's facets, over a new vocabulary."""

from dataclasses import replace

import numpy as np

from mvlib.engine import Shards
from mvlib.mpca import mstep
from mvlib.mpca.counts import Items
from mvlib.mpca.estep import ItemStats, summarise
from mvlib.mpca.model import TopicModel


def carry_over(model: TopicModel, old_terms: np.ndarray, stats: ItemStats) -> TopicModel:
    """Return the model over today's terms. `old_terms` has each one's old number, or -1.

    A new term is as likely in every facet as in the corpus, so it starts out favouring none.
    """
    frequencies = (stats.term_counts / stats.n_tokens).astype(np.float32)
    omega = np.where(old_terms[:, None] < 0, frequencies[:, None], model.omega[old_terms])
    return replace(model, omega=mstep.normalise(omega))


def largest_facets(items: Shards[Items], model: TopicModel, n_facets: int) -> np.ndarray:
    """Return the columns of Ω, or the `n_facets` of them with most weight in these items."""
    if model.n_facets <= n_facets:
        return model.omega
    return model.omega[:, np.argsort(-items.sum(summarise, model).sizes, kind="stable")[:n_facets]]
