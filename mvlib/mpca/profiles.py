"""Descriptions of facets: their names, terms, leading members and measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.top_k import TopK
from mvlib.mpca import measures
from mvlib.mpca.counts import Items
from mvlib.mpca.estep import MEMBER_WEIGHT
from mvlib.mpca.fit import MpcaFit
from mvlib.mpca.model import TopicModel
from mvlib.text.naming import distinct_names, snippets

TERMS_PER_FACET = 10
# A word that ranks far below a facet's best member would only blur its name.
MIN_NAMING_SCORE = 0.25
FACET_SCHEMA = pa.schema(
    {"facet": pa.int32(), "name": pa.string(), "status": pa.string(), "duplicate_of": pa.int32()}
    | {"size": pa.float64(), "n_members": pa.int64()}
    | dict.fromkeys(["coherence", "exclusivity"], pa.float64())
    | dict.fromkeys(["terms", "members"], pa.list_(pa.string()))
)


def describe_terms(
    model: TopicModel, terms: Sequence[str], frequencies: np.ndarray | None
) -> dict[str, Any]:
    """Return the columns of the table `facets` that follow from Ω, with facets named by terms."""
    ranked = measures.top_terms(model.omega, TERMS_PER_FACET, frequencies)
    top = [[terms[term] for term in row] for row in ranked]
    return {"facet": np.arange(model.n_facets), "name": distinct_names(top), "terms": top}


def measure_facets(fit: MpcaFit, items: Shards[Items]) -> dict[str, Any]:
    """Return the columns that judge each facet. `items` are those of the fit; it takes one pass."""
    omega, is_dead = fit.model.omega, fit.summary.n_members == 0
    probable = measures.top_terms(omega, TERMS_PER_FACET)
    originals = measures.duplicates(omega, fit.summary.sizes)
    is_duplicate = ~is_dead & (originals != measures.NO_DUPLICATE)
    return {
        "status": np.select([is_dead, is_duplicate], ["dead", "duplicate"], "ok"),
        "duplicate_of": pa.array(originals, mask=~is_duplicate),
        "coherence": measures.coherence(items, probable),
        "exclusivity": measures.exclusivity(omega, probable),
    }


def leading_members(
    pages: pa.Table, n_terms: np.ndarray, weights: sparse.csr_array, size: int
) -> TopK:
    """Pick a block's best members of each facet, as rows of (group, id, weight, snippet).

    An item seen with few terms fits any facet by chance, so its number of terms counts as well.
    """
    cells = weights.tocoo()
    members = cells.data >= MEMBER_WEIGHT
    rows, facets, shares = cells.row[members], cells.col[members], cells.data[members]
    scores = shares * np.log1p(n_terms[rows])
    ranking = {"group": facets.astype(np.int32), "score": scores, "id": rows, "weight": shares}
    # Rows are in the order of their ids, so only the winners' strings need to be fetched.
    best = TopK(pa.table(ranking), size).rows
    shown = pages.select(["id", "text"]).take(best["id"])
    best = best.set_column(2, "id", shown["id"]).append_column("snippet", snippets(shown["text"]))
    return TopK(best, size)


def names_by_members(members: list[list[dict]]) -> list[str]:
    """Name facets of words by their `leading_members`."""
    ranked = [
        [m["id"] for m in own if m["score"] >= MIN_NAMING_SCORE * own[0]["score"]]
        for own in members
    ]
    return distinct_names(ranked)
