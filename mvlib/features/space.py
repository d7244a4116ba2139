"""The embedding space of pages: the views that a method needs, and its embedding of them."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.clustering.positions import Positions
from mvlib.engine import Shards
from mvlib.engine.blocks import stack_rows
from mvlib.engine.keys import draw, hash_strings
from mvlib.errors import MvlibError
from mvlib.features.distillation import EncodedSample, TermVectors, through
from mvlib.features.embeddings import Concatenation, Embedding, SingleModel, fit_embedding
from mvlib.features.screening import unrelated_tags
from mvlib.features.views import (
    PageView,
    TagView,
    TextView,
    VectorView,
    count_views,
    encode,
    fit_column,
    reindex,
    weigh,
    with_idf,
)
from mvlib.kcca.graph import GRADED, Linking
from mvlib.kcca.views import MAIN, Views, sides_of
from mvlib.settings.cluster import ClusterModelSettings, ClusterSettings
from mvlib.utils.matrices import Matrix, present, squared_norms, unit_rows
from mvlib.utils.packing import stored

# Pages kept out of the fit, to measure correlations without bias: a share, within these bounds.
HELD_OUT_SHARE = 0.1
HELD_OUT_PAGES = 30, 500
MIN_PAGES_PER_VIEW = 2
# A position ends with the vector's main axes: a graph cannot tell how far apart its islands are.
VECTOR_WEIGHT = 0.7


class NothingToCluster(MvlibError):
    """No page has anything in the main view."""


@stored
class AvailableViews:
    """All views that the pages' columns can give, whether or not a method uses them."""

    text: TextView  # with the words of the tags
    tags: TagView
    vectors: VectorView | None
    extra: dict[str, PageView]  # by column


@stored
class Space:
    """A map from a table of preprocessed pages to their positions."""

    views: dict[str, PageView]  # MAIN, then side views by column
    embedding: Embedding
    with_words: bool = False  # whether positions carry `words`
    with_counts: bool = False  # and `counts`
    text: TextView | None = None  # gives the counts, if the main view is of vectors
    term_vectors: TermVectors | None = None  # turns the main view's terms into an encoder's vectors

    def __call__(self, pages: pa.Table) -> Positions:
        counts = count_views(pages, self.views)
        rows = through(self.term_vectors, weigh(counts, self.views))
        points = self.embedding(rows)
        if self.term_vectors:
            broad = np.nan_to_num(rows.main) @ self.term_vectors.axes
            points = unit_rows(np.hstack([points, VECTOR_WEIGHT * broad]))
        if not points.shape[1]:  # the pages that it was fitted to were all alike
            points = np.zeros((len(rows), 1), np.float32)
        is_usable = present(rows.main) | (squared_norms(points) > 0)
        if self.text:
            counts = count_views(pages, {MAIN: self.text})
        words = sparse.csr_array(Concatenation()(rows.main_only())) if self.with_words else None
        return Positions(
            rows.keys, points, is_usable, words, counts.main if self.with_counts else None
        )

    @property
    def main_text(self) -> TextView:
        """The view that gives positions their `counts`."""
        view = self.text or self.views[MAIN]
        assert isinstance(view, TextView)
        return view

    @property
    def is_informed(self) -> bool:
        """Whether positions come from more than the pages' words."""
        return len(self.views) > 1 or bool(self.text or self.term_vectors)

    def landmarks_for(self, view: PageView, term_vectors: TermVectors | None) -> Matrix | None:
        """Return this space's landmarks in the columns of a later fit's view, or None."""
        if isinstance(self.embedding, SingleModel):
            for name, own in self.views.items():
                landmarks = self.embedding.model.landmarks(name)
                if (type(own), own.column) == (type(view), view.column) and landmarks is not None:
                    earlier = self.term_vectors if name == MAIN else None
                    if earlier and term_vectors:
                        return landmarks if earlier.is_like(term_vectors) else None
                    return None if earlier or term_vectors else reindex(landmarks, own, view)
        return None


@stored
class FittedSpace:
    space: Any  # a `Space`, or one of `multilingual`
    unused_views: list[str]  # too few pages have anything in them
    unrelated_tags: list[str]  # common, and no better than chance; they are ignored
    held_out_correlations: dict[str, list[float]]  # by side view


def fit_views(pages: Shards[pa.Table], settings: ClusterModelSettings) -> AvailableViews:
    """Fit the vocabularies of the text, the tags, and the columns that the settings name."""
    tags = TagView.fit(pages, "tags", settings.drop_tags)
    vectors = fit_column(pages, settings.vectors, settings) if settings.vectors else None
    if not isinstance(vectors, VectorView | None):
        raise MvlibError(f"The vectors in column {settings.vectors!r} must be lists of numbers.")
    extra = {name: fit_column(pages, name, settings) for name in settings.views if name != "tags"}
    return AvailableViews(TextView.fit(pages, "text", settings, tags), tags, vectors, extra)


def fit_space(
    pages: Shards[pa.Table],
    available: AvailableViews,
    settings: ClusterModelSettings,
    previous: Space | None = None,
    with_words: bool = False,
    encoded: EncodedSample | None = None,
    linking: Linking = GRADED,
) -> FittedSpace:
    """Fit the settings' method. The `previous` landmarks stay, as far as they suit the pages."""
    wanted, seed = _views_for(settings, available), settings.seed
    rows = pages.map(count_views, wanted)
    if settings.weighting == "tfidf":
        wanted = with_idf(rows, wanted)
    unrelated = []
    if settings.is_on_graph and len(available.tags.tags):
        unrelated = unrelated_tags(pages, _without_tag_words(wanted[MAIN]), available.tags, seed)
    if unrelated:
        wanted |= {name: wanted[name].ignoring(unrelated) for name in (MAIN, "tags")}
        rows = pages.map(count_views, wanted)

    counts = rows.sum(_count_with_main)
    if not counts[MAIN]:
        what = {TextView: "a word that occurs twice", TagView: "a tag that is used twice"}
        main = wanted[MAIN]
        raise NothingToCluster(
            f"There is nothing to cluster by: no page has {what.get(type(main), 'a vector')} "
            f"in {main.column!r}. Check the input's columns."
        )
    unused = [name for name, count in sides_of(counts).items() if count < MIN_PAGES_PER_VIEW]
    views = {name: view for name, view in wanted.items() if name not in unused}

    sizes = {name: counts[name] for name in sides_of(views)}
    held_out = _HeldOut.of(sizes if settings.method == "kcca" else {}, seed)
    term_vectors = None
    if encoded and isinstance(main := views[MAIN], TextView):
        term_vectors = TermVectors.fit(pages, main, encoded)
        if previous and previous.term_vectors:
            places = previous.main_text.terms.numbers_of(main.names)
            term_vectors = term_vectors.aligned_with(previous.term_vectors, places)
    rows = rows.map(_training_rows, views, held_out, term_vectors)
    landmarks = {
        name: previous and previous.landmarks_for(view, term_vectors if name == MAIN else None)
        for name, view in views.items()
    }
    embedding = fit_embedding(rows, landmarks, settings, seed, linking)

    correlations = {}
    if isinstance(embedding, SingleModel) and held_out.shares:
        # Words of the tags inside the text would give the tags away.
        plain = {name: _without_tag_words(view) for name, view in views.items()}
        pairs = through(term_vectors, stack_rows(pages.collect(held_out.rows, plain)))
        measured = embedding.model.correlations(pairs)
        correlations = {name: values.tolist() for name, values in measured.items()}
    text = None
    if settings.is_on_graph and available.vectors:
        of_text = {MAIN: available.text.ignoring(unrelated)}
        text = with_idf(pages.map(count_views, of_text), of_text)[MAIN]
    return FittedSpace(
        Space(views, embedding, with_words, settings.is_on_graph, text, term_vectors),
        unused,
        unrelated,
        correlations,
    )


def sized_for_k(settings: ClusterModelSettings, k: int) -> ClusterModelSettings:
    """Raise the numbers of components and landmarks to the least that can separate k clusters."""
    n_components, n_landmarks = max(settings.n_components, k), max(settings.n_landmarks, 3 * k)
    return settings.model_copy(update={"n_components": n_components, "n_landmarks": n_landmarks})


def _without_tag_words(view: PageView) -> PageView:
    return view.without_tags() if isinstance(view, TextView) else view


def _views_for(settings: ClusterSettings, views: AvailableViews) -> dict[str, PageView]:
    main = views.vectors or views.text.without_tags()
    match settings.method:
        case "words":
            return {MAIN: main}
        case "tags":
            return {MAIN: views.tags}
        case "bag":
            return {MAIN: views.text}
        case "kcca" if settings.kernel == "graph":
            main = views.vectors or views.text
    return {MAIN: main, "tags": views.tags, **views.extra}


class _HeldOut(NamedTuple):
    shares: dict[str, float]  # of the pages that have each side view
    seed: int

    @classmethod
    def of(cls, counts: dict[str, int], seed: int) -> "_HeldOut":
        fewest, most = HELD_OUT_PAGES
        if HELD_OUT_SHARE * min(counts.values(), default=0) < fewest:
            return cls({}, seed)
        return cls({view: min(HELD_OUT_SHARE, most / n) for view, n in counts.items()}, seed)

    def mask(self, rows: Views) -> np.ndarray:
        draws = draw(rows.keys, self.seed, "held out")
        chosen = np.zeros(len(rows), bool)
        for view, share in self.shares.items():
            chosen |= present(rows.views[view]) & (draws < share)
        return chosen

    def rows(self, pages: pa.Table, views: dict[str, PageView]) -> Views:
        draws = draw(hash_strings(pages["id"]), self.seed, "held out")
        rows = encode(pages.filter(draws < max(self.shares.values())), views)
        return rows[np.flatnonzero(self.mask(rows) & present(rows.main))]


def _count_with_main(rows: Views) -> dict[str, int]:
    has_main = present(rows.main)
    return {name: int((has_main & present(view)).sum()) for name, view in rows.views.items()}


def _training_rows(
    counts: Views, views: dict[str, PageView], held_out: _HeldOut, term_vectors: TermVectors | None
) -> Views:
    rows = weigh(counts, views)
    return through(term_vectors, rows[np.flatnonzero(present(rows.main) & ~held_out.mask(rows))])
