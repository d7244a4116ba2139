"""What clusters and taxonomies share: an embedding space, in which each page has one best group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.clustering import kmeans
from mvlib.clustering.names import CoveringNames, Rerank, as_ranked
from mvlib.clustering.partitions import Trust
from mvlib.clustering.positions import UNASSIGNED, Positions
from mvlib.clustering.refinement import FROM_WORDS, INFORMED
from mvlib.clustering.scores import contingency
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.keys import hash_strings
from mvlib.engine.shards import call_shared
from mvlib.errors import MvlibError
from mvlib.features.distillation import EncodedSample
from mvlib.features.multilingual import (
    AnySpace,
    JoinedSpace,
    LanguageGroups,
    SeparateSpaces,
    fit_any_space,
)
from mvlib.features.page_map import map_table
from mvlib.features.space import Space, fit_views, sized_for_k
from mvlib.features.views import TagView
from mvlib.kcca.views import MAIN
from mvlib.models.base import Fitted, PageModel, Placement, fit_familiarity
from mvlib.models.history import sample_members
from mvlib.models.matching import Overlap, Previous
from mvlib.preprocess.corpus import Corpus
from mvlib.preprocess.statuses import is_kept
from mvlib.settings.cluster import ClusterModelSettings
from mvlib.sources.columns import PAGE_COLUMNS, ColumnRoles
from mvlib.sources.pages import Pages
from mvlib.sources.tag_cells import MARKS, SPACES
from mvlib.text.language import count_languages
from mvlib.text.segmentation import segment
from mvlib.text.terms import DEFAULT
from mvlib.text.vocabulary import count_strings, most_frequent
from mvlib.utils.ranking import TopK

# A column with more values than this is no labelling to score against.
MAX_LABELS = 2000
PAGES_FOR_NAMES = 10_000


@dataclass(frozen=True)
class EmbeddingModel(PageModel):
    space: AnySpace

    def embed(self, pages: pa.Table) -> Positions:
        """Preprocess a table of pages, and return their positions."""
        return positions_of(self.preprocessor(pages), self.space)


class EmbeddedCorpus:
    """A corpus in a space that is fitted to its distinct pages, with room for `settings.k`."""

    def __init__(
        self, corpus: Corpus, settings: ClusterModelSettings, previous: Previous, with_words: bool
    ) -> None:
        if settings.k and settings.k > (n_pages := corpus.pages.n_pages):
            raise MvlibError(
                f"{n_pages:,} pages cannot make {settings.k:,} clusters. Lower k, or leave it out."
            )
        settings = sized_for_k(settings, settings.k or 1)
        self._corpus, self._previous, self._seed = corpus, previous, settings.seed
        remember = previous.checkpoints.remember
        self._training = training = corpus.training(settings.learns_from, settings.only_languages)
        self.pages, counts = training.pages, training.counts
        start = previous.model.space if previous.warm_start else None
        views = remember("views", partial(fit_views, self.pages, settings))
        has_vectors = settings.encoder is not None or bool(settings.vectors)
        is_mixed = has_vectors and bool(LanguageGroups.of(self.pages.sum(count_languages), start))
        encoded = None
        if settings.encoder is not None:
            inputs = self.pages, views.text, settings, is_mixed, previous.encodings
            encoded = remember("encodings", partial(EncodedSample.of, *inputs))
        self._encodings = encoded.encodings if encoded else None
        fit = partial(fit_any_space, self.pages, views, settings, start, with_words, encoded)
        fitted = remember("space", fit)
        self.space: AnySpace = fitted.space
        # If the languages have separate spaces: their names, for the positions' last coordinates.
        self.languages = (
            fitted.space.languages.names if isinstance(self.space, SeparateSpaces) else []
        )
        # How a classifier weighs positions against words; None if there is to be none.
        self.trust: Trust | None = INFORMED if self.space.is_informed else FROM_WORDS
        self.preferred_terms = np.ones(len(views.text.terms), bool)  # for names
        if isinstance(self.space, JoinedSpace) or is_mixed:
            self.trust = None  # words would sort the pages by language again
            self.preferred_terms = views.text.terms.languages == DEFAULT
        self.text, self.tags = views.text.without_tags(), views.tags
        self.metrics = counts | {
            "tagged_pages": corpus.pages.n_tagged,
            "held_out_correlations": fitted.held_out_correlations,
            "unused_views": fitted.unused_views,
            "unrelated_tags": fitted.unrelated_tags,
            "languages_kept_apart": isinstance(self.space, SeparateSpaces),
            "languages_joined_by_tags": isinstance(self.space, JoinedSpace) and not encoded,
        }
        if encoded:
            self.metrics["encoder"] = encoded.encodings.summary()

        self.positions = training.cleaned.map(positions_of, self.space)
        positions = training.only_learnt(self.positions)
        self.training = self.pages.zip(positions)
        self.usable = positions.map(Positions.usable)
        self.n_usable = self.usable.sum(len)

    def sample(self, n_groups: int) -> Positions:
        """Draw enough usable positions to find this many groups."""
        return kmeans.sample_positions(self.usable, self.n_usable, n_groups, self._seed)

    def reranker(self, sample: Positions, groups_of: Callable[[Positions], np.ndarray]) -> Rerank:
        """Return what chooses names by an encoder's term vectors, if the space has them."""
        space = self.space.space if isinstance(self.space, JoinedSpace) else self.space
        if not (isinstance(space, Space) and space.term_vectors):
            return as_ranked
        text, vectors, sample = space.main_text, space.term_vectors, sample[:PAGES_FOR_NAMES]

        def of_counts(counts: sparse.csr_array) -> np.ndarray:
            return np.nan_to_num(vectors(text.weighted(counts)))

        def of_words(words: Sequence[str]) -> np.ndarray:
            return of_counts(text.terms.count(segment(pa.array(words, pa.string()))))

        return CoveringNames(of_words, of_counts(sample.counts), groups_of(sample))

    def groups_in(self, model: PageModel, sample: Rows) -> np.ndarray:
        """Return the group that an earlier model gives each sampled page, or UNASSIGNED.

        Its space cannot be compared with the new one, as terms and landmarks differ. Its groups
        can: their means in the new space are a warm start, and their overlap decides ids.
        """
        found = self.pages.collect(_groups_in, model, sample.keys)
        keys, groups = map(np.concatenate, zip(*found, strict=True))
        return groups[pc.index_in(sample.keys, pa.array(keys)).to_numpy()]

    def fitted(
        self,
        new_model: Callable[..., EmbeddingModel],
        place: Callable[[Positions], Placement],
        groups: pa.Table,
        overlap: Overlap | None,
        typical: TopK,
        routes: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> Fitted:
        """Place every page, match ids, and give `new_model` the fields that all kinds have."""
        del self.usable  # frees a copy of the positions
        training, placements = self._training, self.positions.map(call_shared, place)
        members = partial(sample_members, training.cleaned, placements, len(groups), routes)
        matched = self._previous.match(groups, overlap, members)
        roles, groups = roles_for(self.space, self._corpus.pages.roles), matched.groups(groups)
        placed = training.cleaned.zip(placements)
        familiarity = fit_familiarity(training, placements, self.text.terms, len(groups))
        shared = self.metrics, roles, training.preprocessor, groups, familiarity
        model = new_model(*shared, self.space)

        def locate(rows: Positions) -> tuple[Any, np.ndarray]:
            return rows.points, place(rows).group

        def report_tables() -> dict[str, pa.Table]:
            page_map = map_table(self.training, locate, self.n_usable, self._seed)
            return {"map": matched.with_ids(page_map)}

        examples = matched.examples(typical)
        return Fitted(model, placed, matched.history, examples, report_tables, self._encodings)


def positions_of(cleaned: pa.Table, space: AnySpace) -> Positions:
    """Embed preprocessed pages. One that was set aside is unusable, whatever its tags."""
    positions = space(cleaned)
    return replace(positions, is_usable=positions.is_usable & is_kept(cleaned))


def roles_for(space: AnySpace, roles: ColumnRoles) -> ColumnRoles:
    """Add what the views need of new pages: the main one's column, and any others that exist."""
    columns = [view.column for view in space.views.values() if view.column not in PAGE_COLUMNS]
    required = tuple(column for column in columns if column == space.views[MAIN].column)
    optional = tuple(column for column in columns if column not in required)
    # If the fit's tags came as lists, strings are split at spaces unless some tag has one.
    tags = [view for view in space.views.values() if isinstance(view, TagView)]
    has_phrases = any(" " in tag for view in tags if view.column == "tags" for tag in view.names)
    separator = roles.found_separator or (MARKS if has_phrases else SPACES)
    return ColumnRoles(roles.settings, separator, required, optional)


def count_by_label(
    pages: Pages, placed: Shards[tuple[pa.Table, Any]], n_groups: int
) -> tuple[dict[str, Any], np.ndarray | None]:
    """Return the counts of pages, and the table of groups by labels if the pages have labels."""
    found = most_frequent(pages.shards, lambda block: [count_strings(block["label"])], MAX_LABELS)
    n_labels = found.n_distinct if 1 < found.n_distinct <= MAX_LABELS else 0
    labels = found.table["word"].combine_chunks()[:n_labels]
    n_unassigned, table = placed.sum(_contingency, n_groups, labels)
    return {"pages": pages.n_pages, "unassigned_pages": n_unassigned}, table if labels else None


def _groups_in(pages: pa.Table, model: PageModel, wanted: np.ndarray) -> tuple[Any, np.ndarray]:
    keys = hash_strings(pages["id"])
    pages = pages.filter(is_wanted := np.isin(keys, wanted))
    for name in {*model.roles.required, *model.roles.optional} - set(pages.column_names):
        pages = pages.append_column(name, pa.nulls(len(pages)))  # a view that was dropped
    try:
        return keys[is_wanted], model.find_groups(pages).group
    except MvlibError:  # a view holds something else by now, such as longer vectors
        return keys[is_wanted], np.full(len(pages), UNASSIGNED)


def _contingency(
    block: tuple[pa.Table, Placement], n_groups: int, labels: pa.Array
) -> tuple[int, np.ndarray]:
    pages, groups = block[0], block[1].group
    numbers = pc.index_in(pages["label"], labels).fill_null(-1).to_numpy()
    return int((groups == UNASSIGNED).sum()), contingency(groups, numbers, n_groups, len(labels))
