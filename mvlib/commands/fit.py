"""`mvlib facets`, `cluster` and `taxonomy`: the one driver that fits a model and writes it out."""

import operator
from collections.abc import Callable
from importlib import import_module
from typing import Any

import pyarrow as pa

from mvlib.commands.export import check_export, write_export
from mvlib.commands.inputs import read_pages
from mvlib.commands.items import read_items, unused_vocabulary
from mvlib.commands.job import Job
from mvlib.engine import Shards, ThreadEngine
from mvlib.features.encoders import check_encoder
from mvlib.models.base import Fitted, PageModel, Placement, with_findings
from mvlib.models.files import MODEL, model_file, serialise
from mvlib.models.matching import FIRST_FIT, Previous
from mvlib.models.registry import Kind
from mvlib.preprocess.corpus import Corpus
from mvlib.settings.base import Settings
from mvlib.settings.facets import ItemSettings
from mvlib.settings.sources import ExportSettings, PageSettings
from mvlib.settings.text import BigramSettings
from mvlib.sources.columns import with_kept
from mvlib.sources.pages import Pages


def run(job: Job, kind: Kind, source: PageSettings, *sections: Settings) -> None:
    settings = kind.settings.merged(job.settings, *sections)
    export = ExportSettings.merged(*sections).export
    check_export(job, export, source.paths)
    check_encoder(getattr(settings, "encoder", None))
    if isinstance(settings, ItemSettings):
        pages = read_items(job, source, settings.of, BigramSettings.merged(settings))
        job.report.warnings += unused_vocabulary(pages, settings)
    else:
        pages = read_pages(job, source, settings.columns)
    fit_model(job, kind, preprocess(job, pages), settings, export=export)


def preprocess(job: Job, pages: Pages) -> Corpus:
    with job.phase("preprocess", "Preprocessing"):
        return Corpus(pages)


def fit_model(
    job: Job,
    kind: Kind,
    corpus: Corpus,
    settings: Settings,
    previous: Previous = FIRST_FIT,
    export: str | None = None,
) -> Fitted:
    """Fit a model, and write its result and report."""
    with job.phase("fit", f"Finding {kind.groups}"):
        fitted = kind.model_class().fit(corpus, settings, previous)
    model = fitted.model
    job.metrics |= model.metrics
    write_placements(job, model, corpus.pages, fitted.placed, export)
    with job.phase("write", "Writing the model"):
        model_file(job.result.place(MODEL), kind).write_bytes(serialise(model))
        for name, content in model.json_files().items():
            job.result.place(name).write_json(content)
        for name, parts in model.large_tables().items():
            job.result.write_shards(name, ThreadEngine().distribute(parts), operator.call)
    with job.phase("report", "Preparing the report"):
        tables = {kind.groups: model.groups, "examples": fitted.examples} | fitted.report_tables()
        for name, table in tables.items():
            job.result.write_table(name, table)
        report_on(kind).describe_fit(job.report, tables, job.metrics, settings)
    return fitted


def write_placements(
    job: Job,
    model: PageModel,
    pages: Pages,
    placed: Shards[tuple[pa.Table, Any]],
    export: str | None,
) -> None:
    """Write the two per-page tables and any export, and add the pages' counts to the metrics."""
    kind, kept = model.kind, pages.kept
    with job.phase("write", "Writing tables"):
        job.result.write_shards(kind.assignments, placed, _assignments, model.groups, kept)
        job.result.write_shards(kind.details, placed, _details, model.detail_rows(), kept)
        job.metrics |= model.evaluate(pages, placed)
    if export:
        write_export(job, export, pages, placed.map(_exported, model.groups))


def report_on(kind: Kind) -> Any:
    return import_module(f"mvlib.report.{kind.name}")


def _assignments(block: tuple[pa.Table, Placement], groups: pa.Table, kept: list[str]) -> pa.Table:
    pages, placement = block
    return with_kept(pages, with_findings(placement.assignments(groups), pages), kept)


def _details(block: tuple[pa.Table, Placement], rows_of: Callable, kept: list[str]) -> pa.Table:
    pages, placement = block
    rows, results = rows_of(placement)
    return with_kept(pages.select(["id", *kept]).take(rows), results, kept)


def _exported(block: tuple[pa.Table, Placement], groups: pa.Table) -> pa.Table:
    pages, placement = block
    return with_kept(pages, with_findings(placement.exported(groups), pages), [])
