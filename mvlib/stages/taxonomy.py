"""`mvlib taxonomy`: a tree of named subjects, with each page in a few of its leaves."""

from functools import partial

import pyarrow as pa

from mvlib.clustering.positions import CHECKPOINT_CLASSES, Placed
from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.lineage import NO_LINEAGE, Lineage
from mvlib.report.taxonomy import describe_taxonomy
from mvlib.runs.models import ModelFile
from mvlib.settings.corpus import ExportSettings, PageSettings
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.settings.terms import TermSettings
from mvlib.stages.assignments import place_new_pages, write_assignments
from mvlib.stages.export import check_export
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.stages.tables import with_kept
from mvlib.storage import Location
from mvlib.taxonomy.model import MODEL_CLASSES, TaxonomyModel, best_leaves, fit_taxonomy
from mvlib.taxonomy.nodes import nested, nodes_table
from mvlib.taxonomy.scores import dendrogram_purity, nmi_by_depth

MODEL_FILE = ModelFile("taxonomy.npz", (*MODEL_CLASSES, *CHECKPOINT_CLASSES))


def run(
    job: Job,
    source: PageSettings,
    settings: TaxonomySettings,
    terms: TermSettings,
    export: ExportSettings,
) -> None:
    check_export(job, export, source.paths)
    build_taxonomy(job, read_pages(job, source, settings.columns), settings, terms, export)


def build_taxonomy(
    job: Job,
    pages: Pages,
    settings: TaxonomySettings,
    terms: TermSettings,
    export: ExportSettings,
    lineage: Lineage[TaxonomyModel] = NO_LINEAGE,
) -> None:
    with job.phase("fit", "Growing the tree"):
        fitted = fit_taxonomy(pages.shards, settings, terms, job.seed, lineage)
    model, nodes, corpus = fitted
    _write_pages(job, pages, corpus.placed, model, export)
    job.result.write_table("nodes", nodes_table(nodes))
    job.result.place("taxonomy.json").write_json(nested(nodes))
    MODEL_FILE.write(job.result, model)
    job.metrics |= corpus.distinct.metrics | {
        "tagged_pages": pages.n_tagged,
        "nodes": len(nodes),
        "leaves": len(model.tree.leaves),
        "held_out_correlations": corpus.fitted.held_out_correlations,
    }
    with job.phase("report", "Drawing the map"):
        describe_taxonomy(job.report, fitted, settings, job.metrics, job.seed)


def apply(job: Job, model_folder: Location, source: PageSettings, export: ExportSettings) -> None:
    model: TaxonomyModel = MODEL_FILE.read(model_folder)
    check_export(job, export, source.paths)
    pages, placed = place_new_pages(job, source, model)
    _write_pages(job, pages, placed, model, export)
    job.report.title = f"{pages.n_pages:,} pages placed in {len(model.tree.leaves):,} leaves"
    job.report.facts["Without usable words or tags"] = job.metrics["unassigned_pages"]


def _write_pages(
    job: Job, pages: Pages, placed: Shards[Placed], model: TaxonomyModel, export: ExportSettings
) -> None:
    with job.phase("write", "Writing memberships"):
        n_rows = job.result.write_shards("memberships", placed, _memberships, model, pages.kept)
    groups_of = partial(best_leaves, tree=model.tree)
    by_label = write_assignments(job, pages, placed, model, groups_of, export)
    n_assigned = pages.n_pages - job.metrics["unassigned_pages"]
    job.metrics["leaves_per_page"] = n_rows / max(n_assigned, 1)
    if by_label is not None:
        job.metrics["nmi_by_depth"] = nmi_by_depth(model.tree, by_label)
        job.metrics["dendrogram_purity"] = dendrogram_purity(model.tree.parents, by_label)


def _memberships(placed: Placed, model: TaxonomyModel, kept: list[str]) -> pa.Table:
    pages, positions = placed
    cells = model.memberships(positions).tocoo()
    results = pa.table({"node": model.ids[cells.col], "weight": cells.data})
    return with_kept(pages.select(["id", *kept]).take(cells.row), results, kept)
