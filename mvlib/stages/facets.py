"""`mvlib facets`: a few named facets for each word or page."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from mvlib.corpus.counts import Counts
from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.errors import MvlibError
from mvlib.history import member_sampler
from mvlib.lineage import NO_LINEAGE, Lineage, Numbered, Overlap, Roll
from mvlib.mpca import measures
from mvlib.mpca.estep import MEMBER_WEIGHT, Batch
from mvlib.mpca.fit import Fit, Pass, State, count_facets, fit, take_census
from mvlib.mpca.model import Model
from mvlib.mpca.profiles import Assigned, Profile, assign, facets_table, profile_facets, renumbered
from mvlib.mpca.succession import carry_over, facet_overlap
from mvlib.report.facets import describe_facets, page_sections, word_sections
from mvlib.runs.models import ModelFile
from mvlib.settings.bigrams import Alphabet, BigramSettings
from mvlib.settings.corpus import ExportSettings, PageSettings
from mvlib.settings.facets import FacetSettings
from mvlib.settings.terms import TermSettings
from mvlib.sites import SiteLines
from mvlib.stages.components import write_components
from mvlib.stages.export import check_export
from mvlib.stages.items import (
    Items,
    count_known_terms,
    count_terms,
    read_input,
    warn_of_unused_vocabulary,
    with_labels,
)
from mvlib.stages.job import Job
from mvlib.stages.memberships import frequent_words, score_top_labels, write_memberships
from mvlib.storage import Location


@dataclass(frozen=True)
class SavedFacets(Numbered):
    """What `apply` needs: the model, and how the input became its counts."""

    model: Model
    of: str
    names: tuple[str, ...]
    spellings: pa.Table
    site_lines: SiteLines
    supervised: bool
    vocab_size: int
    alphabet: Alphabet
    inherited_ids: np.ndarray | None = None

    @property
    def legend(self) -> pa.Table:
        return pa.table({"facet": self.ids, "name": list(self.names)})


MODEL_FILE = ModelFile("facets.npz", (SavedFacets, Model, SiteLines, State, Pass))


def run(
    job: Job,
    source: PageSettings,
    settings: FacetSettings,
    terms: TermSettings,
    words: BigramSettings,
    export: ExportSettings,
) -> None:
    check_export(job, export, source.paths)
    found = read_input(job, source, settings.of, words)
    warn_of_unused_vocabulary(job, found, terms, words)
    find_facets(job, found, settings, terms, words, export)


def find_facets(
    job: Job,
    source: Pages | Counts,
    settings: FacetSettings,
    terms: TermSettings,
    words: BigramSettings,
    export: ExportSettings,
    lineage: Lineage[SavedFacets] = NO_LINEAGE,
) -> None:
    """Fit, write and describe the facets of pages or counts that are already loaded."""
    items = count_terms(job, source, terms, ["labels"] if settings.supervised else [])
    items, labels = with_labels(items) if settings.supervised else (items, None)
    with job.phase("fit", "Fitting facets"):
        fitted, overlap = _fit(items.examples, labels, settings, job.seed, lineage)
    model = fitted.model
    with job.phase("describe", "Describing facets"):
        assigned = items.about.zip(items.rows).map(assign, model)
        profiles = _profile(fitted, items, assigned, labels)
        ids, names = _hand_down(lineage, profiles, overlap, items, assigned, labels)
        profiles = renumbered(profiles, ids.tolist(), names)
        job.metrics |= _metrics(fitted, profiles)
        if settings.holdout:
            job.metrics["held_out_perplexity"] = measures.held_out_perplexity(
                items.examples.rows, model, _held_out(settings, job.seed), job.seed
            )
        if items.of == "words":
            sections = word_sections(profiles, assigned.sum(frequent_words).rows.to_pylist())
        else:
            sections = page_sections(
                profiles, fitted, items.terms, assigned, items.n_items, job.seed
            )

    saved = SavedFacets(
        model,
        items.of,
        names,
        items.spellings,
        items.site_lines,
        settings.supervised,
        **words.model_dump(),
        inherited_ids=ids,
    )
    write_memberships(job, items, assigned, saved.legend, export)
    with job.phase("write", "Writing the model"):
        job.result.write_table("facets", facets_table(profiles))
        write_components(job, model, ids, items.terms)
        MODEL_FILE.write(job.result, saved)
    describe_facets(job.report, fitted, profiles, sections, settings, job.metrics)


def apply(job: Job, model_folder: Location, source: PageSettings, export: ExportSettings) -> None:
    saved: SavedFacets = MODEL_FILE.read(model_folder)
    check_export(job, export, source.paths)
    words = BigramSettings(alphabet=saved.alphabet)
    if saved.vocab_size != words.vocab_size:  # left unset, it takes a `bigrams` result whole
        words = words.model_copy(update={"vocab_size": saved.vocab_size})
    new = read_input(job, source, saved.of, words, is_fit=False)
    items = count_known_terms(job, new, saved.spellings, saved.site_lines)
    names = list(saved.names)
    with job.phase("assign", "Assigning facets"):
        assigned = items.about.zip(items.rows).map(assign, saved.model)
    write_memberships(job, items, assigned, saved.legend, export)
    job.report.title = f"{items.n_items:,} {items.of} placed among {len(names):,} facets"
    if saved.supervised and items.pages:
        n_right, n_labelled = assigned.zip(items.pages.shards).sum(score_top_labels, names)
        if n_labelled:
            job.metrics["top_label_accuracy"] = n_right / n_labelled
            job.report.facts["Top label among the true ones"] = f"{n_right / n_labelled:.1%}"


def _fit(
    items: Items,
    labels: list[str] | None,
    settings: FacetSettings,
    seed: int,
    lineage: Lineage[SavedFacets],
) -> tuple[Fit, Overlap | None]:
    """The fit, and how its facets share items with the parent's."""
    training = items.rows
    if settings.holdout:
        training = training.map(_without, _held_out(settings, seed))
        if training.sum(len) in (0, items.n_items):
            raise MvlibError(
                f"--holdout {settings.holdout:g} leaves none of {items.n_items:,} {items.of} on "
                "one side. Give a share nearer 0.5, or more input."
            )
    census = take_census(training)
    parent = lineage.parent
    old = carry_over(parent.model, items.terms_among(parent.spellings), census) if parent else None
    start = old if lineage.is_warm and not labels else None
    n_facets = count_facets(training.engine, census, settings.k, "-k", start)
    fitted = fit(training, census, n_facets, settings, seed, start, lineage.checkpoints)

    overlap = None
    if old and not labels:
        overlap = facet_overlap(training, census.n_items, old, fitted.model, seed)
    return fitted, overlap


def _hand_down(
    lineage: Lineage[SavedFacets],
    profiles: list[Profile],
    overlap: Overlap | None,
    items: Items,
    assigned: Shards[Assigned],
    labels: list[str] | None,
) -> Roll:
    if not labels:
        blocks = (items.pages.shards if items.pages else items.about).zip(assigned)
        return lineage.hand_down(profiles, overlap, member_sampler(blocks, _leading, len(profiles)))
    # A label's facet goes by the label, whatever else has changed.
    old = lineage.parent.legend.to_pylist() if lineage.parent else []
    by_label = replace(lineage, terms={facet["facet"]: [facet["name"]] for facet in old})
    return by_label.hand_down(
        [profile._replace(terms=[profile.name]) for profile in profiles], None
    )


def _leading(block: Assigned) -> np.ndarray:
    return np.where(block.lengths > 0, block.memberships.argmax(axis=1), -1)


def _profile(
    fitted: Fit, items: Items, assigned: Shards[Assigned], labels: list[str] | None
) -> list[Profile]:
    """Copies and held-out items count towards a facet's size."""
    examples, originals = items.examples, assigned
    if items.distinct:
        originals = examples.about.zip(examples.rows).map(assign, fitted.model)
    profiles = profile_facets(fitted, examples.rows, originals, items.terms, items.of, labels)
    return [
        profile._replace(size=float(size), n_members=int(n_members))
        for profile, size, n_members in zip(profiles, *assigned.sum(_sizes), strict=True)
    ]


def _sizes(block: Assigned) -> tuple[np.ndarray, np.ndarray]:
    weights = block.memberships
    return weights.sum(axis=0, dtype=float), (weights >= MEMBER_WEIGHT).sum(axis=0)


def _held_out(settings: FacetSettings, seed: int) -> Batch:
    return Batch(0, settings.holdout, seed, "holdout")


def _without(block: Rows, batch: Batch) -> Rows:
    return block[np.flatnonzero(~batch.holds(block.keys))]


def _metrics(fitted: Fit, profiles: list[Profile]) -> dict[str, Any]:
    statuses = [profile.status for profile in profiles]
    living = [profile for profile in profiles if profile.status != "dead"] or profiles
    return {
        "facets": len(profiles),
        "terms": len(fitted.frequencies),
        "perplexity": fitted.summary.perplexity,
        "facets_per_item": fitted.summary.facets_per_item,
        "entropic_weight": fitted.model.entropic_weight,
        "effective_components": fitted.summary.effective_components,
        "coherence": np.mean([profile.coherence for profile in living]),
        "exclusivity": np.mean([profile.exclusivity for profile in living]),
        "dead_facets": statuses.count("dead"),
        "duplicate_facets": statuses.count("duplicate"),
        "converged": fitted.converged,
        "trace": list(map(asdict, fitted.trace)),
    }
