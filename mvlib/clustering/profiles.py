"""Descriptions of clusters: their distinctive terms and tags, typical pages and names."""

import re
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import rel_entr

from mvlib.clustering.names import Rerank, as_ranked
from mvlib.text.naming import distinct_names, snippets
from mvlib.utils.matrices import group_sums, present
from mvlib.utils.ranking import TopK

MARKERS_KEPT = 12
TYPICAL_PAGES = 5
# A word in a page's first line, which is mostly its title, counts 1; one further down, this much.
BODY_WEIGHT = 0.55
CHARACTER_WEIGHT = 0.25  # a lone Chinese character says little in a name
MIN_NAMED_SHARE = 0.05  # of a cluster, for a language to be in its name
PLAIN_WORDS = re.compile(r"[^:=/@]{1,30}")

CLUSTER_SCHEMA = pa.schema(
    {"cluster": pa.int32(), "name": pa.string(), "size": pa.int64(), "strength": pa.float64()}
    | dict.fromkeys(["terms", "tags", "typical"], pa.list_(pa.string()))
)

Count = Callable[[pa.Table], sparse.csr_array]


class Usage(NamedTuple):
    """The document frequencies of terms or tags in each cluster."""

    pages: sparse.csr_array  # (n_clusters, n_columns) how many pages have each
    totals: np.ndarray  # (n_clusters,) how many have any
    is_preferred: np.ndarray | None = None  # by column; others mark only groups without these

    def shares(self, clusters: np.ndarray) -> np.ndarray:
        """Return, for each column, the share of these clusters' pages that have it."""
        return self.pages[clusters].sum(axis=0) / max(self.totals[clusters].sum(), 1)

    def markers(self, clusters: np.ndarray, background: np.ndarray) -> dict[int, float]:
        """Return {column: score} for the columns that diverge most from the `background` shares."""
        total = self.totals[clusters].sum()
        # One page is subtracted, since a single page is no evidence.
        shares = np.maximum(self.pages[clusters].sum(axis=0) - (total > 1), 0) / max(total, 1)
        used = np.flatnonzero(shares)
        if self.is_preferred is not None and self.is_preferred[used].any():
            used = used[self.is_preferred[used]]
        # The second term ranks by frequency where nothing stands out, as in a single cluster.
        scores = np.maximum(rel_entr(shares[used], background[used]), 0) + 1e-3 * shares[used]
        return {used[i]: scores[i] for i in np.argsort(-scores, kind="stable")[:MARKERS_KEPT]}


class ClusterStats(NamedTuple):
    """The statistics that describe each cluster. Those of disjoint blocks add up."""

    usages: dict[str, Usage]  # of terms, tags and perhaps phrases
    typical: TopK  # (group, id, snippet) of the pages nearest each centre

    def preferring(self, **masks: np.ndarray) -> Self:
        """Give usages their `is_preferred`."""
        usages = {n: u._replace(is_preferred=masks.get(n)) for n, u in self.usages.items()}
        return self._replace(usages=usages)

    def typical_ids(self, n_clusters: int) -> list[list[str]]:
        return [[row["id"] for row in rows] for rows in self.typical.by_group(n_clusters)]


def weighted_occurrences(
    pages: pa.Table, counters: dict[str, Count]
) -> dict[str, sparse.csr_array]:
    """Mark each counter's columns in each page, (n_pages, n_columns); titles weigh more."""
    first_lines = pc.list_element(pc.split_pattern(pages["text"], "\n", max_splits=1), 0)
    titles = pages.set_column(pages.column_names.index("text"), "text", first_lines)
    return {
        name: (BODY_WEIGHT * count(pages).sign()).maximum(count(titles).sign())
        for name, count in counters.items()
    }


def cluster_stats(
    pages: pa.Table,
    clusters: np.ndarray,
    distances: np.ndarray,
    n_clusters: int,
    uses: dict[str, sparse.csr_array],
) -> ClusterStats:
    """Sum `weighted_occurrences` by cluster, apart from -1, and pick typical pages."""
    placed = np.flatnonzero(clusters >= 0)
    nearest = {
        "group": clusters[placed],
        "score": -distances[placed].round(5),  # so that rounding cannot break ties
        "id": pages["id"].take(placed),
        "row": placed,
    }
    typical = TopK(pa.table(nearest), TYPICAL_PAGES).rows
    typical = typical.append_column("snippet", snippets(pages["text"].take(typical["row"])))
    usages = {name: _usage(weights, clusters, n_clusters) for name, weights in uses.items()}
    return ClusterStats(usages, TopK(typical, TYPICAL_PAGES))


def describe_clusters(
    stats: ClusterStats,
    sizes: np.ndarray,
    strengths: np.ndarray,
    words: dict[str, list[str]],
    languages: dict[str, np.ndarray],
    rerank: Rerank = as_ranked,
) -> pa.Table:
    """Make the table `clusters`. `strengths` are summed, and `words` name the usages' columns.

    If `languages` are kept apart, it has the weight of each in each cluster.
    """
    main = np.argmax(list(languages.values()), axis=0) if languages else np.zeros(len(sizes))
    terms, tags = (_markers(stats.usages[name], words[name], main) for name in ("terms", "tags"))
    tagged_shares = stats.usages["tags"].totals / np.maximum(stats.usages["terms"].totals, 1)
    scores = map(naming_scores, terms, tags, np.minimum(tagged_shares, 1))
    ranked = [sorted(s, key=s.__getitem__, reverse=True) for s in scores]
    names = distinct_names(rerank(ranked, list(np.arange(len(sizes))[:, None])))
    columns = {
        "cluster": np.arange(len(sizes)),
        "name": _with_languages(names, main, languages) if languages else names,
        "size": sizes,
        "strength": strengths / np.maximum(sizes, 1),
        "terms": list(map(list, terms)),
        "tags": list(map(list, tags)),
        "typical": stats.typical_ids(len(sizes)),
    }
    return pa.table(columns, CLUSTER_SCHEMA)


def naming_scores(
    terms: dict[str, float], tags: dict[str, float], tagged_share: float
) -> dict[str, float]:
    """Score terms and tags as names. Tags that are codes, such as role::program, are left out."""
    scores = {
        tag: tagged_share * score for tag, score in tags.items() if PLAIN_WORDS.fullmatch(tag)
    }
    for term, score in terms.items():
        scores[term] = scores.get(term, 0) + score * (CHARACTER_WEIGHT if len(term) == 1 else 1)
    return scores


def _usage(weights: sparse.csr_array, clusters: np.ndarray, n_clusters: int) -> Usage:
    pages = group_sums(weights.astype(float), clusters, n_clusters)
    return Usage(pages, group_sums(present(weights).astype(float), clusters, n_clusters))


def _markers(usage: Usage, names: list[str], families: np.ndarray) -> list[dict[str, float]]:
    """Find what sets each cluster apart from the others of its family."""
    backgrounds = {
        family: usage.shares(np.flatnonzero(families == family)) for family in set(families)
    }
    found = (usage.markers(np.array([n]), backgrounds[family]) for n, family in enumerate(families))
    return [{names[column]: score for column, score in scores.items()} for scores in found]


def _with_languages(
    names: list[str], main: np.ndarray, weights: dict[str, np.ndarray]
) -> list[str]:
    """Put its language before each name. A cluster of whole languages is named for them alone."""
    languages, shares = list(weights), np.transpose(list(weights.values()))
    shares = shares / shares.sum(axis=1, keepdims=True)
    labelled = []
    for name, first, own in zip(names, main, shares, strict=True):
        if np.count_nonzero(main == first) > 1:
            labelled.append(f"{languages[first]}: {name}")
        else:
            held = np.argsort(-own, kind="stable")[
                : max(1, np.count_nonzero(own >= MIN_NAMED_SHARE))
            ]
            labelled.append(", ".join(languages[number] for number in held))
    return labelled
