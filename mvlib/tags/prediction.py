"""Tag prediction, from a page's neighbours (equation 6) and from mentions in its text."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mvlib.kcca.completion import Completion
from mvlib.tags.graph import TaggedRows, TagGraph
from mvlib.utils.matrices import by_chunks, present, reciprocal, row_sums
from mvlib.utils.ranking import largest

# A seldom mentioned tag is judged as if it had this many more mentions, of average worth.
PRIOR_MENTIONS = 3


@dataclass(frozen=True)
class TagPredictor:
    neighbours: Completion
    tag_terms: sparse.csr_array  # (n_tags, n_terms) the words of each tag
    trust: np.ndarray  # (n_tags,) how far a mention raises a tag from its base rate to certainty

    @classmethod
    def fit(cls, graph: TagGraph) -> "TagPredictor":
        tag_terms = graph.text.terms.count(graph.tags.tags).sign()
        mentioned, confirmed = graph.rows.sum(_count_mentions, tag_terms)
        average = confirmed.sum() / max(mentioned.sum(), 1)
        precision = (confirmed + PRIOR_MENTIONS * average) / (mentioned + PRIOR_MENTIONS)
        neighbours = Completion.solve(graph.affinity, graph.sums, rescale=False)
        trust = (precision - neighbours.mean).clip(0) * reciprocal(1 - neighbours.mean)
        # Scoring is bound by the reading of this matrix.
        solution = neighbours.solution.astype(np.float32)
        return cls(replace(neighbours, solution=solution), tag_terms, trust)

    def scores(self, rows: TaggedRows) -> np.ndarray:
        """Return the probability, (n_rows, n_tags), that either kind of evidence holds."""
        scores = self.neighbours(rows.main)
        scores.clip(0, 1, out=scores)
        mentions = _mentions(rows.terms, self.tag_terms).nonzero()
        scores[mentions] += (1 - scores[mentions]) * self.trust[mentions[1]]
        return scores

    def best(self, rows: TaggedRows, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each page's best tags among those that it lacks, and their scores, best first."""

        def rank(chunk: TaggedRows) -> np.ndarray:
            scores = self.scores(chunk)
            scores[chunk.tags.nonzero()] = 0
            return np.stack(largest(scores, count), axis=1)

        ranked = by_chunks(rank, rows)
        return ranked[:, 0].astype(np.int32), ranked[:, 1]


def _mentions(terms: sparse.csr_array, tag_terms: sparse.csr_array) -> sparse.csr_array:
    """Mark the tags whose words all occur in each page, (n_pages, n_tags)."""
    shared = sparse.csr_array(terms.sign() @ tag_terms.T)
    shared.data = (shared.data == row_sums(tag_terms)[shared.indices]).astype(np.float32)
    return shared


def _count_mentions(rows: TaggedRows, tag_terms: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    tagged = rows[np.flatnonzero(present(rows.tags))]
    mentions = _mentions(tagged.terms, tag_terms).astype(float)
    return mentions.sum(axis=0), (mentions * tagged.tags.sign()).sum(axis=0)
