"""What sets each cluster apart: its terms, tags and typical pages, and from them its name."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.special import rel_entr

from mvlib.clustering.kmeans import Assignment
from mvlib.clustering.views import TagView, TextView
from mvlib.engine.leaders import Leaders
from mvlib.kcca.matrices import dense, group_sums, present, reciprocal
from mvlib.naming import distinct_names, opening

MARKERS_KEPT = 12
TYPICAL_PAGES = 5
PLAIN_WORDS = re.compile(r"[^:=/@]{1,30}")


class Usage(NamedTuple):
    """Of terms or tags, by cluster."""

    pages: np.ndarray  # (n_clusters, n_columns) how many pages have each
    totals: np.ndarray  # (n_clusters,) how many have any


class Census(NamedTuple):
    sizes: np.ndarray
    strengths: np.ndarray
    terms: Usage
    tags: Usage
    typical: Leaders


class Profile(NamedTuple):
    name: str
    size: int
    strength: float  # the mean of its pages'
    terms: list[str]
    tags: list[str]
    pages: list[tuple[str, str]]  # (id, first words) of those nearest the centre


def take_census(
    pages: pa.Table, assignment: Assignment, n_clusters: int, text: TextView, tags: TagView
) -> Census:
    clusters = assignment.cluster
    placed = np.flatnonzero(clusters >= 0)
    nearest = {
        "group": clusters[placed],
        "score": -assignment.distance[placed].round(5),  # so that rounding cannot break ties
        "id": pages["id"].take(placed),
        "row": placed,
    }
    typical = Leaders(pa.table(nearest), TYPICAL_PAGES).rows
    typical = typical.append_column("opening", opening(pages["text"].take(typical["row"])))
    return Census(
        sizes=np.bincount(clusters[placed], minlength=n_clusters),
        strengths=group_sums(assignment.strength, clusters, n_clusters),
        terms=_usage(text.count(pages), clusters, n_clusters),
        tags=_usage(tags.count(pages), clusters, n_clusters),
        typical=Leaders(typical, TYPICAL_PAGES),
    )


def profile_clusters(census: Census, text: TextView, tags: TagView) -> list[Profile]:
    terms, tag_lists = _markers(census.terms, text.names), _markers(census.tags, tags.names)
    tagged_shares = census.tags.totals / np.maximum(census.sizes, 1)
    names = distinct_names(list(map(_name_words, terms, tag_lists, tagged_shares)))
    typical = census.typical.by_group(len(names))
    return [
        Profile(
            name=name,
            size=int(census.sizes[cluster]),
            strength=float(census.strengths[cluster] / max(census.sizes[cluster], 1)),
            terms=list(terms[cluster]),
            tags=list(tag_lists[cluster]),
            pages=[(row["id"], row["opening"]) for row in typical[cluster]],
        )
        for cluster, name in enumerate(names)
    ]


def _usage(counts: sparse.csr_array, clusters: np.ndarray, n_clusters: int) -> Usage:
    pages = dense(group_sums(counts.sign(), clusters, n_clusters))
    return Usage(pages, group_sums(present(counts).astype(float), clusters, n_clusters))


def _markers(usage: Usage, names: list[str]) -> list[dict[str, float]]:
    """Each cluster's best markers, by their part in its divergence from the whole corpus."""
    overall = usage.pages.sum(axis=0) / max(usage.totals.sum(), 1)
    markers = []
    for pages, total in zip(usage.pages, usage.totals, strict=True):
        # One page's say is taken away, since a lone page marks nothing.
        shares = np.maximum(pages - (total > 1), 0) * reciprocal(total[None])
        # The second term ranks by frequency where nothing stands out, as in a single cluster.
        scores = np.maximum(rel_entr(shares, overall), 0) + 1e-3 * shares
        best = np.argsort(-scores, kind="stable")[:MARKERS_KEPT]
        markers.append({names[column]: scores[column] for column in best if scores[column] > 0})
    return markers


def _name_words(terms: dict[str, float], tags: dict[str, float], tagged_share: float) -> list[str]:
    """Terms and tags, best first. Tags that are codes, such as role::program, make poor names."""
    scores = {
        tag: tagged_share * score for tag, score in tags.items() if PLAIN_WORDS.fullmatch(tag)
    }
    scores |= {term: score + scores.get(term, 0) for term, score in terms.items()}
    return sorted(scores, key=lambda word: -scores[word])
