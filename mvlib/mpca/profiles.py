"""Descriptions of facets: their names, terms, leading members and measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mvlib.engine import Shards
from mvlib.mpca import measures
from mvlib.mpca.fit import MpcaFit
from mvlib.mpca.items import Items
from mvlib.mpca.model import TopicModel
from mvlib.text.naming import distinct_names

TERMS_PER_FACET = 10
# A facet supports a term that is no rarer in it than elsewhere, and has this share of its best's Ω.
MIN_TERM_SHARE = 0.01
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
    chances = model.omega[ranked, np.arange(model.n_facets)[:, None]]
    is_supported = chances >= MIN_TERM_SHARE * chances.max(axis=1, keepdims=True)
    if frequencies is not None:
        is_supported[:, 1:] &= (chances >= frequencies[ranked])[:, 1:]
    top = [
        [terms[term] for term in row[kept]] for row, kept in zip(ranked, is_supported, strict=True)
    ]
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


def names_by_members(members: list[list[dict]]) -> list[str]:
    """Name facets of words by their `leading_members`."""
    ranked = [
        [m["id"] for m in own if m["score"] >= MIN_NAMING_SCORE * own[0]["score"]]
        for own in members
    ]
    return distinct_names(ranked)
