"""The landmark graph of the pages' text, together with the pages' tags."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import sample_rows
from mvlib.errors import MvlibError
from mvlib.features.views import PageView, TagView, TextView, count_views, weigh, with_idf
from mvlib.kcca.completion import Affinity, CompletionSums, completion_sums
from mvlib.kcca.fit import SAMPLE_SIZE
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.model import linked
from mvlib.kcca.views import MAIN, Views
from mvlib.settings.text import TermSettings
from mvlib.utils.matrices import present

# Twice clustering's, since single tags are finer than clusters.
N_LANDMARKS = 2000
# The sums hold a number per landmark and tag.
MAX_TAGS = 5000

TAGS = "tags"


@dataclass(frozen=True)
class TaggedRows(Views):
    """Pages on the graph: their links are the main view, and their tags the side view."""

    terms: sparse.csr_array
    is_tagged: np.ndarray  # perhaps only with tags that are too rare to keep

    @property
    def tags(self) -> sparse.csr_array:
        return self.views[TAGS]


class TagGraph(NamedTuple):
    rows: Shards[TaggedRows]  # a row per page
    text: TextView
    tags: TagView
    affinity: Affinity
    sums: CompletionSums  # of whether a page has each tag


def fit_tag_graph(pages: Shards[pa.Table], terms: TermSettings, seed: int) -> TagGraph:
    tags = TagView.fit(pages, "tags")
    tags = replace(tags, tags=tags.tags[:MAX_TAGS])
    # The vocabulary takes in the tags' spellings, so that text can be seen to mention them.
    views: dict[str, PageView] = {
        MAIN: TextView.fit(pages, "text", terms, tags).without_tags(),
        TAGS: tags,
    }
    rows = pages.map(count_views, views)
    text = with_idf(rows, views)[MAIN]
    rows = rows.map(weigh, views | {MAIN: text})
    n_with_text = rows.sum(lambda block: _has_text(block).sum())
    if not n_with_text:
        raise MvlibError("Tags are compared with text, and no page has a word that occurs twice.")
    sample = sample_rows(rows, n_with_text, SAMPLE_SIZE, seed, "landmarks", _has_text).main
    on_graph = pages.zip(rows).map(_link, LandmarkGraph.fit(sample, N_LANDMARKS, "kmeans"))
    affinity = Affinity.fit(on_graph, None)
    sums = completion_sums(on_graph, affinity, TAGS, sparse.csr_array.sign)
    return TagGraph(on_graph, text, tags, affinity, sums)


def _has_text(rows: Views) -> np.ndarray:
    return present(rows.main)


def _link(block: tuple[pa.Table, Views], graph: LandmarkGraph) -> TaggedRows:
    pages, rows = block
    is_tagged = pages["tags"].is_valid().to_numpy()
    return TaggedRows(rows.keys, linked(rows, graph).views, rows.main, is_tagged)
