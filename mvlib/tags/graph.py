"""The landmark graph of the pages' text, with the tags that lie on it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.clustering.views import TagView, TextView, count_views, weigh, with_idf
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows, sample_rows
from mvlib.errors import MvlibError
from mvlib.kcca.completion import Affinity, Sums, completion_sums
from mvlib.kcca.fit import SAMPLE_SIZE
from mvlib.kcca.graph import LandmarkGraph
from mvlib.matrices import present
from mvlib.settings.terms import TermSettings

# Twice clustering's, since single tags are finer than clusters.
N_LANDMARKS = 2000
# The sums hold a number per landmark and tag.
MAX_TAGS = 5000

# The views of the graph's rows. A page may be tagged, yet only with tags too rare to keep.
LINKS, TAGS, TERMS, IS_TAGGED = range(4)


class TagGraph(NamedTuple):
    rows: Shards[Rows]  # a row per page
    text: TextView
    tags: TagView
    affinity: Affinity
    sums: Sums  # of whether a page has each tag


def fit_tag_graph(pages: Shards[pa.Table], terms: TermSettings, seed: int) -> TagGraph:
    tags = TagView.fit(pages, "tags")
    tags = replace(tags, tags=tags.tags[:MAX_TAGS])
    # The vocabulary takes in the tags' spellings, so that text can be seen to mention them.
    unweighted = TextView.fit(pages, "text", terms, tags).without_tags()
    rows = pages.map(count_views, [unweighted, tags])
    text, _ = with_idf(rows, [unweighted, tags])
    assert isinstance(text, TextView)
    rows = rows.map(weigh, [text, tags])
    n_with_text = rows.sum(lambda block: _has_text(block).sum())
    if not n_with_text:
        raise MvlibError("Tags are compared with text, and no page has a word that occurs twice.")
    sample = sample_rows(rows, n_with_text, SAMPLE_SIZE, seed, "landmarks", _has_text).views[0]
    rows = pages.zip(rows).map(_link, LandmarkGraph.fit(sample, N_LANDMARKS, "kmeans"))
    affinity = Affinity.fit(rows, None)
    sums = completion_sums(rows, affinity, TAGS, sparse.csr_array.sign)
    return TagGraph(rows, text, tags, affinity, sums)


def _has_text(rows: Rows) -> np.ndarray:
    return present(rows.views[0])


def _link(block: tuple[pa.Table, Rows], graph: LandmarkGraph) -> Rows:
    pages, rows = block
    terms, tags = rows.views
    return Rows(rows.keys, (graph(terms), tags, terms, pages["tags"].is_valid().to_numpy()))
