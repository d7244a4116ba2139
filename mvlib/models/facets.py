"""The model of facets: multinomial PCA of pages' terms, of words' bigrams, or of given counts."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.clustering.positions import UNASSIGNED
from mvlib.engine import Shards
from mvlib.engine.keys import hash_strings
from mvlib.engine.sums import add
from mvlib.errors import MvlibError
from mvlib.features.page_map import map_table
from mvlib.models import facet_tables
from mvlib.models.base import Fitted, PageModel, fit_familiarity
from mvlib.models.history import sample_members
from mvlib.models.matching import FIRST_FIT, Matched, Overlap, Previous, steady_count
from mvlib.models.registry import FACETS
from mvlib.mpca import fit as mpca
from mvlib.mpca import measures, profiles
from mvlib.mpca.estep import MEMBER_WEIGHT, Subset, infer
from mvlib.mpca.items import Items, as_counts, label_matrix, label_names
from mvlib.mpca.model import TopicModel
from mvlib.preprocess.chain import Preprocessor
from mvlib.preprocess.corpus import Corpus, Training
from mvlib.settings.facets import FacetModelSettings
from mvlib.settings.text import TermSettings
from mvlib.sources.cells import conform
from mvlib.sources.columns import ColumnRoles
from mvlib.sources.counts import CountBlock
from mvlib.sources.pages import Pages
from mvlib.text.language import LANGUAGE
from mvlib.text.terms import Terms, count_matrix, fit_terms
from mvlib.utils.matrices import one_hot
from mvlib.utils.packing import stored

MEMBERS_PER_FACET = {"words": 15, "pages": 5}
OVERLAP_ITEMS_PER_FACET = 200


@stored
class FacetModel(PageModel):
    kind = FACETS
    topics: TopicModel
    terms: Terms | None  # None for a matrix whose columns have no names
    takes_counts: bool  # whether it was fitted to given counts, and not to text

    @classmethod
    def fit(
        cls,
        corpus: Corpus,
        settings: FacetModelSettings,
        previous: Previous = FIRST_FIT,
        labels: Sequence[str] = (),
    ) -> Fitted:
        """Fit to a corpus. Supervised facets are those of `labels`, or the commonest first."""
        pages, of = corpus.pages, corpus.pages.of
        training = corpus.training(settings.learns_from, settings.only_languages)
        if settings.supervised and pages.counts:
            raise MvlibError("--supervised needs pages with labels, and counts have none.")
        labels = (labels or label_names(pages.shards)) if settings.supervised else []
        terms, items = count_terms(pages, training, settings, labels)
        fit, overlap = _fit_topics(items, terms, settings, previous)
        topics = fit.model

        # Copies and held-out items count towards a facet's size, but copies are no examples.
        placements = own = items.map(facet_tables.FacetPlacement.of, topics)
        if training.n_pages < pages.n_pages:
            placements = training.cleaned.map(_place, terms, topics)
        placed, learnt = training.cleaned.zip(placements), training.pages.zip(own)
        top = learnt.sum(facet_tables.leading_members, MEMBERS_PER_FACET[of])
        members = top.by_group(topics.n_facets)
        columns = profiles.describe_terms(topics, terms.names, fit.frequencies)
        columns |= profiles.measure_facets(fit, items)
        columns["size"], columns["n_members"] = placements.sum(_sizes)
        columns["members"] = [[member["id"] for member in some] for some in members]
        if labels or of == "words":
            columns["name"] = labels or profiles.names_by_members(members)
        facets = pa.table(columns, profiles.FACET_SCHEMA)

        if labels:
            matched = _match_labels(facets, previous)
        else:
            sample = partial(sample_members, training.cleaned, placements, len(facets))
            matched = previous.match(facets, overlap, sample)
        metrics = training.counts | _fit_metrics(fit) | _facet_metrics(facets)
        if settings.holdout:
            held_out = items, topics, _held_out(settings), settings.seed
            metrics["held_out_perplexity"] = measures.held_out_perplexity(*held_out)
        shared = settings.model_dump() | {"of": of}, metrics, pages.roles, training.preprocessor
        familiarity = (
            None if pages.counts else fit_familiarity(training, placements, terms, len(facets))
        )
        model = cls(*shared, matched.groups(facets), familiarity, topics, terms, bool(pages.counts))

        def report_tables() -> dict[str, pa.Table]:
            if of == "words":
                return {"words": facet_tables.frequent_words(learnt, matched.ids)}
            page_map = map_table(learnt, _locate, training.n_pages, settings.seed)
            counts = (fit.frequencies * fit.summary.n_tokens).round()
            words = facet_tables.frequent_terms(topics, terms.names, counts, model.groups)
            return {"words": words, "map": matched.with_ids(page_map)}

        return Fitted(model, placed, matched.history, matched.examples(top), report_tables)

    @classmethod
    def fit_matrix(
        cls,
        items: Shards[Items],
        settings: FacetModelSettings,
        terms: Sequence[str] = (),
        labels: Sequence[str] = (),
    ) -> Self:
        """Fit to bare counts, which have no pages to describe the facets by.

        `terms` and `labels` name the columns of the items' matrices.
        """
        fit, _ = _fit_topics(items, None, settings, FIRST_FIT)
        shown = terms or list(map(str, range(len(fit.frequencies))))
        columns = profiles.describe_terms(fit.model, shown, fit.frequencies)
        columns |= {"size": fit.summary.sizes, "n_members": fit.summary.n_members}
        columns["name"] = labels or columns["name"]
        facets = conform(pa.table(columns), profiles.FACET_SCHEMA)
        shared = settings.model_dump(), _fit_metrics(fit), ColumnRoles(), Preprocessor(), facets
        return cls(*shared, None, fit.model, Terms.of_columns(terms) if terms else None, True)

    @property
    def known_terms(self) -> Terms:
        if not self.terms:
            raise MvlibError(
                "The model was fitted to a matrix whose columns have no names, so it knows no "
                "words. Give it such a matrix, or fit it to text."
            )
        return self.terms

    def count(self, pages: pa.Table) -> Items:
        """Preprocess a table of pages, and count the model's terms in them."""
        return self._count_cleaned(self.preprocessor(pages))

    def _count_cleaned(self, cleaned: pa.Table) -> Items:
        if self.parameters.get("of") == "words":
            raise MvlibError("The model gives facets to words, not to texts. Use `mvlib apply`.")
        return _count(cleaned, self.known_terms)

    def find_groups(self, cleaned: pa.Table) -> facet_tables.FacetPlacement:
        return facet_tables.FacetPlacement.of(self._count_cleaned(cleaned), self.topics)

    def place_all(self, pages: Pages) -> tuple[Shards[tuple[pa.Table, Any]], dict[str, Any]]:
        if not pages.counts:
            return super().place_all(pages)
        columns = self.known_terms.numbers_of(pages.counts.terms)
        renumbering = count_matrix(columns, np.arange(len(columns) + 1), len(self.known_terms))
        items = pages.counts.shards.map(_given_counts, renumbering)
        return pages.shards.zip(items.map(facet_tables.FacetPlacement.of, self.topics)), {}

    def evaluate(self, pages: Pages, placed: Shards[tuple[pa.Table, Any]]) -> dict[str, Any]:
        n_empty = placed.sum(lambda block: int((block[1].group == UNASSIGNED).sum()))
        metrics = {"of": pages.of, "items": pages.n_pages, "items_without_facets": n_empty}
        if self.settings.supervised and not pages.counts:
            names = self.groups["name"].to_pylist()
            n_right, n_labelled = placed.sum(_score_top_labels, names)
            if n_labelled:
                metrics["top_label_accuracy"] = n_right / n_labelled
        return metrics | {"facets": len(self.groups)}

    def large_tables(self) -> dict[str, list[Callable[[], pa.Table]]]:
        terms = self.known_terms.names
        return {"components": facet_tables.component_parts(self.topics, self.ids, terms)}


def count_terms(
    pages: Pages, training: Training, settings: TermSettings, labels: Sequence[str] = ()
) -> tuple[Terms, Shards[Items]]:
    """Find the terms of the training pages, and count them. Given counts are used as they are."""
    if pages.counts:
        return Terms.of_columns(pages.counts.terms), pages.counts.shards.map(_given_counts, None)
    if not len(terms := fit_terms(training.pages, settings)):
        raise MvlibError(
            "No word but stop words occurs twice in these pages, so they have no facets. "
            "Give more text, or name its column with --text-column."
        )
    return terms, training.pages.map(_count, terms, labels)


def _count(pages: pa.Table, terms: Terms, labels: Sequence[str] = ()) -> Items:
    marks = label_matrix(pages, labels) if labels else None
    counts = terms.count(pages["text"], pages[LANGUAGE])
    return Items(hash_strings(pages["id"]), as_counts(counts), marks)


def _given_counts(block: CountBlock, renumbering: sparse.csr_array | None) -> Items:
    counts = block.counts if renumbering is None else block.counts @ renumbering
    return Items(hash_strings(block.ids), as_counts(counts))


def _place(pages: pa.Table, terms: Terms, topics: TopicModel) -> facet_tables.FacetPlacement:
    return facet_tables.FacetPlacement.of(_count(pages, terms), topics)


def _fit_topics(
    items: Shards[Items], terms: Terms | None, settings: FacetModelSettings, previous: Previous
) -> tuple[mpca.MpcaFit, Overlap | None]:
    """Return the fit, and how the previous model's facets share items with its facets."""
    if settings.holdout:
        n_items, held_out = items.sum(len), _held_out(settings)
        items = items.map(lambda block: block[np.flatnonzero(~held_out.holds(block.keys))])
        if items.sum(len) in (0, n_items):
            raise MvlibError(
                f"--holdout {settings.holdout:g} leaves none of {n_items:,} items on one side. "
                "Give a share nearer 0.5, or more input."
            )
    stats, old = mpca.item_stats(items), None
    if terms and previous.model and not settings.supervised:
        old_terms = previous.model.known_terms.numbers_of(terms.names)
        old = mpca.reindex_terms(previous.model.topics, old_terms, stats)
    start = old if previous.warm_start else None
    n_labels = 0 if stats.label_counts is None else len(stats.label_counts)
    default = steady_count(mpca.default_facets(stats.n_items), start.n_facets if start else None)
    n_facets = n_labels or settings.k or default
    mpca.check_capacity(items.engine, len(stats.term_counts), n_facets)
    fit = mpca.fit_mpca(
        items, stats, n_facets, settings, settings.seed, start, previous.checkpoints
    )
    if not old:
        return fit, None
    # Terms count with the weight of one member: a dead facet has nothing else.
    sample = Subset(0, OVERLAP_ITEMS_PER_FACET * n_facets / stats.n_items, settings.seed, "overlap")
    by_members = items.sum(_overlap, old, fit.model, sample)
    return fit, add(by_members, Overlap.of(old.omega, fit.model.omega))


def _overlap(block: Items, old: TopicModel, new: TopicModel, sample: Subset) -> Overlap:
    counts = block.counts[np.flatnonzero(sample.holds(block.keys))]
    return Overlap.of(*(infer(counts, topics).astype(np.float32) for topics in (old, new)))


def _held_out(settings: FacetModelSettings) -> Subset:
    return Subset(0, settings.holdout, settings.seed, "holdout")


def _match_labels(facets: pa.Table, previous: Previous) -> Matched:
    """Match by the label alone, whatever else has changed."""

    def by_label(groups: pa.Table) -> pa.Table:
        labels = [[name] for name in groups["name"].to_pylist()]
        return groups.drop_columns("terms").append_column("terms", [labels])

    model = previous.model and replace(previous.model, groups=by_label(previous.model.groups))
    return replace(previous, model=model).match(by_label(facets), None)


def _sizes(placement: facet_tables.FacetPlacement) -> tuple[np.ndarray, np.ndarray]:
    weights = placement.weights
    return weights.sum(axis=0, dtype=float), (weights >= MEMBER_WEIGHT).sum(axis=0)


def _locate(placement: facet_tables.FacetPlacement) -> tuple[sparse.csr_array, np.ndarray]:
    return placement.weights.sqrt(), placement.group


def _score_top_labels(
    block: tuple[pa.Table, facet_tables.FacetPlacement], names: list[str]
) -> tuple[int, int]:
    """Count the pages that lead with one of their labels, and those that have labels."""
    pages, placement = block
    hits = label_matrix(pages, names).multiply(one_hot(placement.group, len(names)))
    return int(hits.count_nonzero()), len(pages) - pages["labels"].null_count


def _fit_metrics(fit: mpca.MpcaFit) -> dict[str, Any]:
    return {
        "terms": len(fit.frequencies),
        "perplexity": fit.summary.perplexity,
        "facets_per_item": fit.summary.facets_per_item,
        "entropic_weight": fit.model.entropic_weight,
        "effective_components": fit.summary.effective_components,
        "converged": fit.converged,
        "trace": list(map(asdict, fit.trace)),
    }


def _facet_metrics(facets: pa.Table) -> dict[str, Any]:
    statuses = facets["status"].to_pylist()
    living = facets.filter(pc.field("status") != "dead") or facets
    means = {name: living[name].to_numpy().mean() for name in ("coherence", "exclusivity")}
    return means | {f"{status}_facets": statuses.count(status) for status in ("dead", "duplicate")}
