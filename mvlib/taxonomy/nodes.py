"""What each node is: its name, terms, phrases, tags and typical pages."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.clustering.profiles import TYPICAL_PAGES, Census, Usage, naming_scores
from mvlib.naming import distinct_names
from mvlib.taxonomy.phrases import Phrases
from mvlib.taxonomy.tree import ROOT, Tree

# A phrase is named in place of its word if it is on this share of the pages that have the word,
# and its other word marks the node too.
MIN_PHRASE_SHARE = 0.2
# A word of an ancestor's name has been read on the way down, and counts for this much.
INHERITED = 0.5

_WORDS = pa.list_(pa.string())
NODE_SCHEMA = pa.schema(
    {"node": pa.int32(), "parent": pa.int32(), "depth": pa.int32(), "name": pa.string()}
    | {"size": pa.int64(), "terms": _WORDS, "phrases": _WORDS, "tags": _WORDS, "typical": _WORDS}
)


class Node(NamedTuple):
    node: int
    parent: int | None
    depth: int
    name: str
    size: int  # the pages whose best leaf is this node, or below it
    terms: list[str]
    phrases: list[str]
    tags: list[str]
    pages: list[tuple[str, str]]  # (id, first words) of typical ones

    def record(self) -> dict[str, Any]:
        """A row of the table `nodes`."""
        values = *self[:-1], [id for id, _ in self.pages]
        return dict(zip(NODE_SCHEMA.names, values, strict=True))


class Wording(NamedTuple):
    """What the columns of a census's three usages stand for."""

    terms: list[str]
    phrases: Phrases
    tags: list[str]


def describe_nodes(tree: Tree, census: Census, sizes: np.ndarray, wording: Wording) -> list[Node]:
    """`census` and `sizes` are by node, and empty but for the leaves."""
    typical = census.typical_pages(len(tree))
    overall = [usage.shares(tree.leaves) for usage in census.usages]
    nodes: dict[int, Node] = {}
    for parent, children in tree.families():
        # A name must set a node apart from its siblings, yet make sense when read alone.
        backgrounds = [
            np.sqrt(usage.shares(tree.leaves_below(parent)) * shares)
            for usage, shares in zip(census.usages, overall, strict=True)
        ]
        above = [] if parent == ROOT else [nodes[node].name for node in tree.paths[parent]]
        inherited = set(" ".join(above).replace(",", "").split())
        below = list(map(tree.leaves_below, children))
        markers = [_Markers(census.usages, leaves, backgrounds, wording) for leaves in below]
        names = distinct_names([list(found.naming_words(inherited)) for found in markers])
        for node, name, leaves, found in zip(children, names, below, markers, strict=True):
            largest_first = leaves[np.argsort(-sizes[leaves], kind="stable")]
            in_turn = chain(*zip_longest(*(typical[leaf] for leaf in largest_first)))
            nodes[node] = Node(
                node=int(node),
                parent=None if parent == ROOT else int(parent),
                depth=int(tree.depths[node]),
                name=name,
                size=int(sizes[leaves].sum()),
                terms=[wording.terms[term] for term in found.terms],
                phrases=[wording.phrases.names[phrase] for phrase in found.phrases],
                tags=[wording.tags[tag] for tag in found.tags],
                pages=list(filter(None, in_turn))[:TYPICAL_PAGES],
            )
    return sorted(nodes.values())


def renumbered(nodes: list[Node], ids: list[int], names: Sequence[str]) -> list[Node]:
    return [
        node._replace(node=id, parent=None if node.parent is None else ids[node.parent], name=name)
        for node, id, name in zip(nodes, ids, names, strict=True)
    ]


def nodes_table(nodes: list[Node]) -> pa.Table:
    return pa.Table.from_pylist([node.record() for node in nodes], NODE_SCHEMA)


def nested(nodes: list[Node]) -> list[dict[str, Any]]:
    """The top level's records, each with its `children`, for JSON."""
    children: dict[int | None, list[dict[str, Any]]] = {None: []}
    for node in nodes:
        children[node.parent].append(
            node.record() | {"children": children.setdefault(node.node, [])}
        )
    return children[None]


def _parts(text: str) -> set[str]:
    """Such that "egg whites" and the tag egg-white say the same."""
    return {word.removesuffix("s") for word in text.replace("-", " ").split()}


class _Markers:
    """The terms, phrases and tags that mark some leaves, as {column: score}."""

    def __init__(
        self,
        usages: tuple[Usage, ...],
        leaves: np.ndarray,
        backgrounds: list[np.ndarray],
        wording: Wording,
    ) -> None:
        pairs = zip(usages, backgrounds, strict=True)
        self.terms, self.phrases, self.tags = (u.markers(leaves, shares) for u, shares in pairs)
        with_terms, _, with_tags = (usage.totals[leaves].sum() for usage in usages)
        self._tagged_share = min(with_tags / max(with_terms, 1), 1)
        self._wording = wording
        self._phrase_of = self._usual_phrases(*(u.pages[leaves].sum(axis=0) for u in usages[:2]))

    def naming_words(self, inherited: set[str]) -> Iterator[str]:
        """Words and phrases, best first, with no word twice."""
        terms, phrases, tags = self._wording
        scores = naming_scores(
            {terms[term]: score for term, score in self.terms.items()},
            {tags[tag]: score for tag, score in self.tags.items()},
            self._tagged_share,
        )
        for word in inherited & scores.keys():
            scores[word] *= INHERITED
        said: set[str] = set()
        for word in sorted(scores, key=scores.__getitem__, reverse=True):
            options = [(word, _parts(word))]
            if (phrase := self._phrase_of.get(word)) is not None:
                spellings = phrases.names[phrase], *(terms[t] for t in phrases.terms_of(phrase))
                options.insert(0, (spellings[0], _parts(" ".join(spellings))))
            for option, parts in options:
                if said.isdisjoint(parts):
                    said |= parts
                    yield option

    def _usual_phrases(self, with_term: np.ndarray, with_phrase: np.ndarray) -> dict[str, int]:
        """For words that mostly come in a phrase, the best such phrase."""
        usual: dict[str, int] = {}
        for phrase in self.phrases:
            pair = self._wording.phrases.terms_of(phrase)
            for term in pair if self.terms.keys() >= set(pair) else ():
                if with_phrase[phrase] >= MIN_PHRASE_SHARE * with_term[term]:
                    usual.setdefault(self._wording.terms[term], phrase)
        return usual
