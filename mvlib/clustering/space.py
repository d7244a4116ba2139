"""From pages to their positions: the views that a method needs, and its embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.clustering.embeddings import Canonical, Embedding, GraphAndCanonical, fit_embedding
from mvlib.clustering.screening import unrelated_tags
from mvlib.clustering.views import (
    PageView,
    TagView,
    TextView,
    VectorView,
    count_views,
    encode,
    fit_column,
    translated,
    weigh,
    with_idf,
)
from mvlib.engine import Shards
from mvlib.engine.blocks import Matrix, Rows, stack_rows
from mvlib.engine.keys import draw, hash_strings
from mvlib.errors import MvlibError
from mvlib.matrices import present, squared_norms
from mvlib.settings.cluster import ClusterSettings, ViewSettings
from mvlib.settings.terms import TermSettings

# Pages kept out of the fit, to measure correlations honestly: a share, within these bounds.
HELD_OUT_SHARE = 0.1
HELD_OUT_PAGES = 30, 500
MIN_PAGES_PER_VIEW = 2

# The views of positions: each page's point, and whether that means anything.
POINTS, IS_USABLE = range(2)


@dataclass(frozen=True)
class Views:
    """Every view that the pages offer."""

    text: TextView  # with the words of the tags
    tags: TagView
    vectors: VectorView | None
    extra: list[PageView]


@dataclass(frozen=True)
class Space:
    """Call it with a table of pages for their positions."""

    views: tuple[PageView, ...]
    embedding: Embedding

    def __call__(self, pages: pa.Table) -> Rows:
        return self.embed(encode(pages, self.views))

    def embed(self, rows: Rows) -> Rows:
        points = self.embedding(rows)
        if not points.shape[1]:  # the pages that it was fitted to were all alike
            points = np.zeros((len(rows), 1), np.float32)
        return Rows(rows.keys, (points, present(rows.views[0]) | (squared_norms(points) > 0)))

    def landmarks_for(self, view: PageView) -> Matrix | None:
        """This space's landmarks in the columns of a later one's view, if it has that view."""
        if isinstance(self.embedding, Canonical | GraphAndCanonical):
            for own, landmarks in zip(self.views, self.embedding.model.landmarks, strict=True):
                if (type(own), own.column) == (type(view), view.column) and landmarks is not None:
                    return translated(landmarks, own, view)
        return None


@dataclass(frozen=True)
class FittedSpace:
    space: Space
    unused_columns: list[str]  # too few pages have anything in them
    unrelated_tags: list[str]  # common, and no better than chance; they are ignored
    held_out_correlations: dict[str, list[float]]  # by column


def fit_views(pages: Shards[pa.Table], settings: ViewSettings, terms: TermSettings) -> Views:
    tags = TagView.fit(pages, "tags", settings.drop_tags)
    vectors = fit_column(pages, settings.vectors, terms) if settings.vectors else None
    if not isinstance(vectors, VectorView | None):
        raise MvlibError(f"The vectors in column {settings.vectors!r} must be lists of numbers.")
    extra = [fit_column(pages, column, terms) for column in settings.views]
    return Views(TextView.fit(pages, "text", terms, tags), tags, vectors, extra)


def fit_space(
    pages: Shards[pa.Table],
    offered: Views,
    settings: ClusterSettings,
    seed: int,
    parent: Space | None = None,
) -> FittedSpace:
    """The `parent`'s landmarks are kept, as far as they still suit the pages."""
    wanted = _views_for(settings, offered)
    rows = pages.map(count_views, wanted)
    if settings.weighting == "tfidf":
        wanted = with_idf(rows, wanted)
    unrelated = []
    if settings.method == "kcca" and settings.kernel == "graph" and len(offered.tags.tags):
        unrelated = unrelated_tags(pages, _without_tag_words(wanted[0]), offered.tags, seed)
    if unrelated:
        wanted[:2] = (view.ignoring(unrelated) for view in wanted[:2])
        rows = pages.map(count_views, wanted)
    counts = rows.sum(_count_with_main)
    if not counts[0]:
        what = {TextView: "a word that occurs twice", TagView: "a tag that is used twice"}
        raise MvlibError(
            f"There is nothing to cluster by: no page has {what.get(type(wanted[0]), 'a vector')} "
            f"in {wanted[0].column!r}. Check the input's columns."
        )
    usable = [0, *(view for view in range(1, len(wanted)) if counts[view] >= MIN_PAGES_PER_VIEW)]
    views = tuple(wanted[view] for view in usable)
    unused = [view.column for number, view in enumerate(wanted) if number not in usable]

    is_cca = settings.method == "kcca" and len(views) > 1
    held_out = _HeldOut.of(counts[usable[1:]].tolist() if is_cca else [], seed)
    rows = rows.map(_training_rows, usable, views, held_out)
    landmarks = [parent.landmarks_for(view) if parent else None for view in views]
    embedding = fit_embedding(settings.method, rows, landmarks, settings, seed)

    correlations = {}
    if isinstance(embedding, Canonical | GraphAndCanonical) and held_out.shares:
        # Words of the tags inside the text would give the tags away.
        honest = list(map(_without_tag_words, views))
        measured = embedding.model.correlations(stack_rows(pages.collect(held_out.rows, honest)))
        correlations = {v.column: r.tolist() for v, r in zip(views[1:], measured, strict=True)}
    return FittedSpace(Space(views, embedding), unused, unrelated, correlations)


def _without_tag_words(view: PageView) -> PageView:
    return view.without_tags() if isinstance(view, TextView) else view


def _views_for(settings: ClusterSettings, views: Views) -> list[PageView]:
    main = views.vectors or views.text.without_tags()
    match settings.method:
        case "words":
            return [main]
        case "tags":
            return [views.tags]
        case "bag":
            return [views.text]
        case "kcca" if settings.kernel == "graph":
            main = views.vectors or views.text
    return [main, views.tags, *views.extra]


class _HeldOut(NamedTuple):
    shares: list[float]  # of the pages that have each of the other views
    seed: int

    @classmethod
    def of(cls, counts: Sequence[int], seed: int) -> "_HeldOut":
        fewest, most = HELD_OUT_PAGES
        if not counts or HELD_OUT_SHARE * min(counts) < fewest:
            return cls([], seed)
        return cls([min(HELD_OUT_SHARE, most / count) for count in counts], seed)

    def mask(self, rows: Rows) -> np.ndarray:
        draws = draw(rows.keys, self.seed, "held out")
        chosen = np.zeros(len(rows), bool)
        for share, view in zip(self.shares, rows.views[1:], strict=False):
            chosen |= present(view) & (draws < share)
        return chosen

    def rows(self, pages: pa.Table, views: Sequence[PageView]) -> Rows:
        draws = draw(hash_strings(pages["id"]), self.seed, "held out")
        rows = encode(pages.filter(draws < max(self.shares)), views)
        return rows[np.flatnonzero(self.mask(rows) & present(rows.views[0]))]


def _count_with_main(rows: Rows) -> np.ndarray:
    has_main = present(rows.views[0])
    return np.array([(has_main & present(view)).sum() for view in rows.views])


def _training_rows(
    counts: Rows, numbers: list[int], views: Sequence[PageView], held_out: _HeldOut
) -> Rows:
    rows = weigh(Rows(counts.keys, tuple(counts.views[number] for number in numbers)), views)
    return rows[np.flatnonzero(present(rows.views[0]) & ~held_out.mask(rows))]
