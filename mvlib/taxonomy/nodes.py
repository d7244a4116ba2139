"""Descriptions of nodes: their names, terms, phrases, tags and typical pages."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.clustering.names import Rerank, as_ranked
from mvlib.clustering.profiles import TYPICAL_PAGES, ClusterStats, Usage, naming_scores
from mvlib.taxonomy.phrases import Phrases
from mvlib.taxonomy.tree import ROOT, Tree
from mvlib.text.naming import distinct_names

# A phrase is named in place of its word if it is on this share of the pages that have the word,
# and its other word marks the node too.
MIN_PHRASE_SHARE = 0.2
# A word of an ancestor's name has been read on the way down, and counts for this much.
ANCESTOR_WEIGHT = 0.5

NODE_SCHEMA = pa.schema(
    dict.fromkeys(["node", "parent", "depth"], pa.int32())
    | {"name": pa.string(), "size": pa.int64()}
    | dict.fromkeys(["terms", "phrases", "tags", "typical"], pa.list_(pa.string()))
)


class ColumnNames(NamedTuple):
    """The names of the columns of the three `Usage` matrices."""

    terms: list[str]
    phrases: Phrases
    tags: list[str]


def describe_nodes(
    tree: Tree,
    stats: ClusterStats,
    sizes: np.ndarray,
    words: ColumnNames,
    languages: Sequence[str] = (),
    rerank: Rerank = as_ranked,
) -> pa.Table:
    """Make the table `nodes`. `stats` and `sizes` are by node, and empty but for the leaves.

    If the top level is `languages`, it is named for them, and each is a corpus to the nodes below.
    """
    typical = stats.typical_ids(len(tree))
    overall = cache(lambda name, top: stats.usages[name].shares(tree.leaves_below(top)))
    nodes: dict[int, dict[str, Any]] = {}
    for parent, children in tree.families():
        # A name must set a node apart from its siblings, yet make sense when read alone.
        corpus = tree.paths[parent][0] if languages and parent != ROOT else ROOT
        backgrounds = {
            name: np.sqrt(usage.shares(tree.leaves_below(parent)) * overall(name, corpus))
            for name, usage in stats.usages.items()
        }
        above = [] if parent == ROOT else [nodes[node]["name"] for node in tree.paths[parent]]
        ancestor_words = set(" ".join(above).replace(",", "").split())
        below = list(map(tree.leaves_below, children))
        markers = [_Markers(stats.usages, leaves, backgrounds, words) for leaves in below]
        ranked = [list(found.naming_words(ancestor_words)) for found in markers]
        names = distinct_names(rerank(ranked, below))
        if languages and parent == ROOT:
            own = tree.centres[children][:, : len(tree.levels[0].scales)].toarray()
            names = [languages[number] for number in own[:, -len(languages) :].argmax(axis=1)]
        for node, name, leaves, found in zip(children, names, below, markers, strict=True):
            largest_first = leaves[np.argsort(-sizes[leaves], kind="stable")]
            in_turn = chain(*zip_longest(*(typical[leaf] for leaf in largest_first)))
            nodes[node] = {
                "node": node,
                "parent": None if parent == ROOT else parent,
                "depth": tree.depths[node],
                "name": name,
                "size": sizes[leaves].sum(),
                "terms": [words.terms[term] for term in found.terms],
                "phrases": [words.phrases.names[phrase] for phrase in found.phrases],
                "tags": [words.tags[tag] for tag in found.tags],
                "typical": list(filter(None, in_turn))[:TYPICAL_PAGES],
            }
    return pa.Table.from_pylist([nodes[node] for node in sorted(nodes)], NODE_SCHEMA)


def nested(nodes: pa.Table) -> list[dict[str, Any]]:
    """Return the top level's rows, each with its `children`, for JSON."""
    children: dict[int | None, list[dict[str, Any]]] = {None: []}
    for row in nodes.to_pylist():
        children[row["parent"]].append(row | {"children": children.setdefault(row["node"], [])})
    return children[None]


def _parts(text: str) -> set[str]:
    """Split text into singular words, so that "egg whites" matches the tag egg-white."""
    return {word.removesuffix("s") for word in text.replace("-", " ").split()}


class _Markers:
    """The terms, phrases and tags that set some leaves apart, each as {column: score}."""

    def __init__(
        self,
        usages: dict[str, Usage],
        leaves: np.ndarray,
        backgrounds: dict[str, np.ndarray],
        words: ColumnNames,
    ) -> None:
        self.terms, self.phrases, self.tags = (
            usages[name].markers(leaves, backgrounds[name]) for name in words._fields
        )
        n_with_terms, n_tagged = (usages[name].totals[leaves].sum() for name in ("terms", "tags"))
        self._tagged_share = min(n_tagged / max(n_with_terms, 1), 1)
        self._words = words
        uses = (usages[name].pages[leaves].sum(axis=0) for name in ("terms", "phrases"))
        self._phrase_of = self._usual_phrases(*uses)

    def naming_words(self, ancestor_words: set[str]) -> Iterator[str]:
        """Yield words and phrases for a name, best first, with no word twice."""
        terms, phrases, tags = self._words
        scores = naming_scores(
            {terms[term]: score for term, score in self.terms.items()},
            {tags[tag]: score for tag, score in self.tags.items()},
            self._tagged_share,
        )
        for word in ancestor_words & scores.keys():
            scores[word] *= ANCESTOR_WEIGHT
        used: set[str] = set()
        for word in sorted(scores, key=scores.__getitem__, reverse=True):
            options = [(word, _parts(word))]
            if (phrase := self._phrase_of.get(word)) is not None:
                spellings = phrases.names[phrase], *(terms[t] for t in phrases.terms_of(phrase))
                options.insert(0, (spellings[0], _parts(" ".join(spellings))))
            for option, parts in options:
                if used.isdisjoint(parts):
                    used |= parts
                    yield option

    def _usual_phrases(self, with_term: np.ndarray, with_phrase: np.ndarray) -> dict[str, int]:
        """Map each word that often comes in a phrase to the best such phrase."""
        usual: dict[str, int] = {}
        for phrase in self.phrases:
            pair = self._words.phrases.terms_of(phrase)
            for term in pair if self.terms.keys() >= set(pair) else ():
                if with_phrase[phrase] >= MIN_PHRASE_SHARE * with_term[term]:
                    usual.setdefault(self._words.terms[term], phrase)
        return usual
