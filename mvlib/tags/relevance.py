"""Scores of how well tags describe pages, as "python" does and "toread" does not."""

import numpy as np
import pyarrow as pa

from mvlib.tags.graph import TaggedRows, TagGraph
from mvlib.utils.matrices import reciprocal

# A tag used this often gets half the credit for its agreement.
HALF_CREDIT_USES = 5


def score_tags(graph: TagGraph) -> pa.Table:
    """Return the table (tag, pages, uses, agreement, relevance), the most relevant tag first.

    Agreement is the normalised mutual information between a page having the tag and a neighbour
    by text having it too: 0 by chance, and 1 if all its tagged neighbours do.
    """
    sums, inverse_degrees = graph.sums, reciprocal(graph.affinity.column_sums)
    uses, loops = graph.rows.sum(_uses_and_loops, inverse_degrees)
    alike = np.maximum(inverse_degrees @ sums.cross**2 - loops, 0)
    neighbours = np.maximum((inverse_degrees * sums.complete) @ sums.cross - loops, 0)
    chance = (sums.values / sums.n_complete).clip(1e-12, 1 - 1e-6)
    observed = (alike + chance) / (neighbours + 1)  # smoothed by one neighbour at the base rate
    agreement = (np.log(observed / chance) / -np.log(chance)).clip(0, 1)
    table = {
        "tag": graph.tags.tags,
        "pages": sums.values.astype(np.int64),
        "uses": uses.astype(np.int64),
        "agreement": agreement,
        "relevance": agreement * uses / (uses + HALF_CREDIT_USES),
    }
    return pa.table(table).sort_by([("relevance", "descending"), ("tag", "ascending")])


def _uses_and_loops(rows: TaggedRows, inverse_degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum each tag's uses, and the weight of its pages' self-loops, which is no evidence."""
    tags = rows.tags.astype(float)
    return tags.sum(axis=0), tags.sign().T @ (rows.main.astype(float).power(2) @ inverse_degrees)
