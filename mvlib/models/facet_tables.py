"""The tables of a model of facets: each item's facets, each term's, and the probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.clustering.positions import UNASSIGNED
from mvlib.engine import Shards
from mvlib.models.base import WeightedPlacement
from mvlib.mpca.estep import MEMBER_WEIGHT, infer
from mvlib.mpca.items import Items, lengths
from mvlib.mpca.model import TopicModel
from mvlib.text.naming import snippets
from mvlib.utils.ranking import TopK, ranked_cells

# Lists of facets that are meant for reading stop at these weights: an item's, and a term's.
MIN_SHOWN_WEIGHT, MIN_SHOWN_SHARE = 0.05, 0.1
MAX_WORDS = 5000  # in the table `words`, so that a report is quick to open
MIN_WRITTEN_PROBABILITY = 1e-9
PROBABILITIES_PER_FILE = 2**22


@dataclass(frozen=True)
class FacetPlacement(WeightedPlacement):
    n_tokens: np.ndarray
    n_terms: np.ndarray  # distinct ones

    @classmethod
    def of(cls, items: Items, topics: TopicModel) -> Self:
        weights = infer(items.counts, topics)
        cells, leading = weights.tocoo(), np.full(len(items), UNASSIGNED, np.int32)
        best = np.flatnonzero(cells.data == weights.max(axis=1).toarray().ravel()[cells.row])[::-1]
        leading[cells.row[best]] = cells.col[best]  # backwards, so that a tie goes to the first
        n_terms = np.diff(items.counts.indptr)
        return cls(items.keys, leading, weights, lengths(items.counts), n_terms)

    def assignments(self, groups: pa.Table) -> pa.Table:
        is_empty, entropies = self.group == UNASSIGNED, self.weights.copy()
        entropies.data *= -np.log(entropies.data)
        columns = {
            "status": self.statuses("no usable words"),
            "facet": self.of_group(groups["facet"]),
            "name": self.of_group(groups["name"]),
            "weight": self.best_weights(),
            "effective_facets": pa.array(np.exp(entropies.sum(axis=1)), mask=is_empty),
            "tokens": self.n_tokens.round().astype(np.int64),
        }
        return pa.table(columns)

    def exported(self, groups: pa.Table) -> pa.Table:
        starts, facets, weights = _shown(self.weights, MIN_SHOWN_WEIGHT)
        percentages = pa.array((100 * weights).round().astype(int)).cast(pa.string())
        names = groups["name"].combine_chunks().take(facets)
        parts = pc.binary_join_element_wise(names, " (", percentages, "%)", "")
        own = self.assignments(groups)
        columns = {
            "facet": own["facet"],
            "facet_name": own["name"],
            "facet_weight": pc.round(own["weight"], 3),
            "all_facets": pc.binary_join(pa.ListArray.from_arrays(starts, parts), "; "),
        }
        return pa.table(columns | {"status": own["status"]})


def leading_members(block: tuple[pa.Table, FacetPlacement], size: int) -> TopK:
    """Pick a block's best members of each facet, as rows of (group, id, weight, snippet).

    An item seen with few terms fits any facet by chance, so its number of terms counts as well.
    """
    pages, placement = block
    cells = placement.weights.tocoo()
    members = cells.data >= MEMBER_WEIGHT
    rows, facets, shares = cells.row[members], cells.col[members], cells.data[members]
    scores = shares * np.log1p(placement.n_terms[rows])
    ranking = {"group": facets.astype(np.int32), "score": scores, "id": rows, "weight": shares}
    # Rows are in the order of their ids, so only the winners' strings need to be fetched.
    best = TopK(pa.table(ranking), size).rows
    shown = pages.select(["id", "text"]).take(best["id"])
    best = best.set_column(2, "id", shown["id"]).append_column("snippet", snippets(shown["text"]))
    return TopK(best, size)


def frequent_words(placed: Shards[tuple[pa.Table, FacetPlacement]], ids: np.ndarray) -> pa.Table:
    """Make the table `words` of word facets: the most frequent, with their facets."""

    def most_frequent(block: tuple[pa.Table, FacetPlacement]) -> TopK:
        words, own = block
        columns = {"group": np.zeros(len(words), int), "id": words["id"], "score": own.n_tokens}
        return TopK(pa.table(columns | _listed(own.weights, MIN_SHOWN_WEIGHT, ids)), MAX_WORDS)

    rows = placed.sum(most_frequent).rows
    return rows.drop_columns("group").rename_columns({"id": "word", "score": "count"})


def frequent_terms(
    topics: TopicModel, terms: list[str], counts: np.ndarray, groups: pa.Table
) -> pa.Table:
    """Make the table `words` of page facets: the most frequent terms, and where their uses fall."""
    frequent = np.argsort(-counts, kind="stable")[:MAX_WORDS]
    uses = topics.omega[frequent] * groups["size"].to_numpy()
    shares = sparse.csr_array(uses / uses.sum(axis=1, keepdims=True))
    columns = {"word": pa.array(terms).take(frequent), "count": counts[frequent]}
    return pa.table(columns | _listed(shares, MIN_SHOWN_SHARE, groups["facet"].to_numpy()))


def component_parts(
    topics: TopicModel, ids: np.ndarray, terms: list[str]
) -> list[Callable[[], pa.Table]]:
    """Return functions that make the table `components`, in parts of bounded size."""
    n_parts = min(topics.omega.size // PROBABILITIES_PER_FILE + 1, topics.n_facets)
    names = pa.array(terms)

    def part(facets: np.ndarray) -> pa.Table:
        probabilities = topics.omega[:, facets].T
        rows, columns = np.nonzero(probabilities >= MIN_WRITTEN_PROBABILITY)
        values = probabilities[rows, columns].astype(float)
        cells = {"facet": ids[facets[rows]], "term": names.take(columns), "probability": values}
        return pa.table(cells)

    return [partial(part, some) for some in np.array_split(np.arange(topics.n_facets), n_parts)]


def _listed(weights: sparse.csr_array, least: float, ids: np.ndarray) -> dict[str, pa.Array]:
    starts, facets, values = _shown(weights, least)
    lists = {"facets": ids[facets], "weights": values}
    return {name: pa.ListArray.from_arrays(starts, flat) for name, flat in lists.items()}


def _shown(weights: sparse.csr_array, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's start among its `ranked_cells`, then their facets and weights."""
    rows, facets, values = ranked_cells(weights, least)
    return np.searchsorted(rows, np.arange(weights.shape[0] + 1)).astype(np.int32), facets, values
