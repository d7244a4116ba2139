"""What sets each cluster apart: its terms, tags and typical pages, and from them its name."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import rel_entr

from mvlib.clustering.kmeans import Assignment
from mvlib.clustering.views import TagView, TextView
from mvlib.engine.leaders import Leaders
from mvlib.matrices import group_sums, present
from mvlib.naming import distinct_names, opening

MARKERS_KEPT = 12
TYPICAL_PAGES = 5
# A word in a page's first line, which is mostly its title, counts 1; one further down, this much.
BODY_WEIGHT = 0.55
PLAIN_WORDS = re.compile(r"[^:=/@]{1,30}")


Count = Callable[[pa.Table], sparse.csr_array]


class Usage(NamedTuple):
    """Of terms or tags, by cluster."""

    pages: sparse.csr_array  # (n_clusters, n_columns) how many pages have each
    totals: np.ndarray  # (n_clusters,) how many have any

    def shares(self, clusters: Sequence[int] | np.ndarray) -> np.ndarray:
        """For each column, the share of these clusters' pages that have it."""
        return self.pages[clusters].sum(axis=0) / max(self.totals[clusters].sum(), 1)

    def markers(
        self, clusters: Sequence[int] | np.ndarray, background: np.ndarray
    ) -> dict[int, float]:
        """The columns with most part in the clusters' divergence from the `background` shares."""
        total = self.totals[clusters].sum()
        # One page's say is taken away, since a lone page marks nothing.
        shares = np.maximum(self.pages[clusters].sum(axis=0) - (total > 1), 0) / max(total, 1)
        used = np.flatnonzero(shares)
        # The second term ranks by frequency where nothing stands out, as in a single cluster.
        scores = np.maximum(rel_entr(shares[used], background[used]), 0) + 1e-3 * shares[used]
        return {used[i]: scores[i] for i in np.argsort(-scores, kind="stable")[:MARKERS_KEPT]}


class Census(NamedTuple):
    usages: tuple[Usage, ...]
    typical: Leaders

    def typical_pages(self, n_clusters: int) -> list[list[tuple[str, str]]]:
        groups = self.typical.by_group(n_clusters)
        return [[(row["id"], row["opening"]) for row in rows] for rows in groups]


class Headcount(NamedTuple):
    sizes: np.ndarray
    strengths: np.ndarray  # summed


class Profile(NamedTuple):
    cluster: int  # its id
    name: str
    size: int
    strength: float  # the mean of its pages'
    terms: list[str]
    tags: list[str]
    pages: list[tuple[str, str]]  # (id, first words) of those nearest the centre


def weigh_uses(pages: pa.Table, counters: Sequence[Count]) -> list[sparse.csr_array]:
    """For each counter, (n_pages, n_columns): how much having a column says about the page."""
    first_lines = pc.list_element(pc.split_pattern(pages["text"], "\n", max_splits=1), 0)
    titles = pages.set_column(pages.column_names.index("text"), "text", first_lines)
    return [(BODY_WEIGHT * count(pages).sign()).maximum(count(titles).sign()) for count in counters]


def take_census(
    pages: pa.Table,
    clusters: np.ndarray,
    distances: np.ndarray,
    n_clusters: int,
    uses: Sequence[sparse.csr_array],
) -> Census:
    """With one usage for each of `weigh_uses`' matrices. Pages of cluster -1 are left out."""
    placed = np.flatnonzero(clusters >= 0)
    nearest = {
        "group": clusters[placed],
        "score": -distances[placed].round(5),  # so that rounding cannot break ties
        "id": pages["id"].take(placed),
        "row": placed,
    }
    typical = Leaders(pa.table(nearest), TYPICAL_PAGES).rows
    typical = typical.append_column("opening", opening(pages["text"].take(typical["row"])))
    usages = tuple(_usage(weights, clusters, n_clusters) for weights in uses)
    return Census(usages, Leaders(typical, TYPICAL_PAGES))


def count_heads(assignment: Assignment, n_clusters: int) -> Headcount:
    clusters, _, strengths = assignment
    sizes = np.bincount(clusters[clusters >= 0], minlength=n_clusters)
    return Headcount(sizes, group_sums(strengths, clusters, n_clusters))


def profile_clusters(
    census: Census, heads: Headcount, text: TextView, tags: TagView
) -> list[Profile]:
    """From a census of terms and tags."""
    term_usage, tag_usage = census.usages
    terms, tag_lists = _markers(term_usage, text.names), _markers(tag_usage, tags.names)
    tagged_shares = np.minimum(tag_usage.totals / np.maximum(term_usage.totals, 1), 1)
    scores = map(naming_scores, terms, tag_lists, tagged_shares)
    names = distinct_names([sorted(s, key=s.__getitem__, reverse=True) for s in scores])
    typical = census.typical_pages(len(names))
    return [
        Profile(
            cluster=cluster,
            name=name,
            size=int(heads.sizes[cluster]),
            strength=float(heads.strengths[cluster] / max(heads.sizes[cluster], 1)),
            terms=list(terms[cluster]),
            tags=list(tag_lists[cluster]),
            pages=typical[cluster],
        )
        for cluster, name in enumerate(names)
    ]


def clusters_table(profiles: list[Profile]) -> pa.Table:
    words = pa.list_(pa.string())
    return pa.table(
        {
            "cluster": pa.array([profile.cluster for profile in profiles], pa.int32()),
            "name": [profile.name for profile in profiles],
            "size": [profile.size for profile in profiles],
            "strength": [profile.strength for profile in profiles],
            "terms": pa.array([profile.terms for profile in profiles], words),
            "tags": pa.array([profile.tags for profile in profiles], words),
            "typical": pa.array([[id for id, _ in profile.pages] for profile in profiles], words),
        }
    )


def naming_scores(
    terms: dict[str, float], tags: dict[str, float], tagged_share: float
) -> dict[str, float]:
    """Of terms and tags together. Tags that are codes, such as role::program, make poor names."""
    scores = {
        tag: tagged_share * score for tag, score in tags.items() if PLAIN_WORDS.fullmatch(tag)
    }
    return scores | {term: score + scores.get(term, 0) for term, score in terms.items()}


def _usage(weights: sparse.csr_array, clusters: np.ndarray, n_clusters: int) -> Usage:
    pages = group_sums(weights.astype(float), clusters, n_clusters)
    return Usage(pages, group_sums(present(weights).astype(float), clusters, n_clusters))


def _markers(usage: Usage, names: list[str]) -> list[dict[str, float]]:
    clusters = list(range(len(usage.totals)))
    overall = usage.shares(clusters)
    return [
        {names[column]: score for column, score in usage.markers([cluster], overall).items()}
        for cluster in clusters
    ]
