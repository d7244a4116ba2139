"""`mvlib cluster`: named clusters of pages, from their text and tags."""

from functools import partial

import pyarrow as pa

from mvlib.clustering.embeddings import has_kernel
from mvlib.clustering.model import MODEL_CLASSES, ClusterModel, fit_clustering, nearest
from mvlib.clustering.positions import CHECKPOINT_CLASSES, Placed
from mvlib.clustering.profiles import clusters_table
from mvlib.clustering.scores import score_clusters
from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.lineage import NO_LINEAGE, Lineage
from mvlib.report.clusters import describe_clustering
from mvlib.runs.models import ModelFile
from mvlib.settings.cluster import ClusterSettings, KernelSettings
from mvlib.settings.corpus import ExportSettings, PageSettings
from mvlib.settings.terms import TermSettings
from mvlib.stages.assignments import place_new_pages, write_assignments
from mvlib.stages.export import check_export
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.stages.tables import with_kept
from mvlib.storage import Location

MODEL_FILE = ModelFile("clusters.npz", (*MODEL_CLASSES, *CHECKPOINT_CLASSES))


def run(
    job: Job,
    source: PageSettings,
    settings: ClusterSettings,
    terms: TermSettings,
    export: ExportSettings,
) -> None:
    check_export(job, export, source.paths)
    cluster(job, read_pages(job, source, settings.columns), settings, terms, export)


def cluster(
    job: Job,
    pages: Pages,
    settings: ClusterSettings,
    terms: TermSettings,
    export: ExportSettings,
    lineage: Lineage[ClusterModel] = NO_LINEAGE,
) -> None:
    if not has_kernel(settings.method):
        job.warn_of_unused(settings, KernelSettings.model_fields, "this method has no kernel")
    with job.phase("fit", "Clustering"):
        clustering = fit_clustering(pages.shards, settings, terms, job.seed, lineage)
    model = clustering.model
    _write_pages(job, pages, clustering.corpus.placed, model, export)
    job.result.write_table("clusters", clusters_table(clustering.profiles))
    MODEL_FILE.write(job.result, model)
    job.metrics |= clustering.corpus.distinct.metrics | {
        "tagged_pages": pages.n_tagged,
        "clusters": len(model.names),
        "held_out_correlations": clustering.corpus.fitted.held_out_correlations,
    }
    with job.phase("report", "Drawing the map"):
        describe_clustering(job.report, clustering, settings, job.metrics, job.seed)


def apply(job: Job, model_folder: Location, source: PageSettings, export: ExportSettings) -> None:
    model: ClusterModel = MODEL_FILE.read(model_folder)
    check_export(job, export, source.paths)
    pages, placed = place_new_pages(job, source, model)
    _write_pages(job, pages, placed, model, export)
    job.report.title = f"{pages.n_pages:,} pages placed in {len(model.names):,} clusters"
    job.report.facts["Without usable words or tags"] = job.metrics["unassigned_pages"]


def _write_pages(
    job: Job, pages: Pages, placed: Shards[Placed], model: ClusterModel, export: ExportSettings
) -> None:
    with job.phase("write", "Writing embeddings"):
        job.result.write_shards("embeddings", placed, _embeddings, model, pages.kept)
    groups_of = partial(nearest, centres=model.centres)
    by_label = write_assignments(job, pages, placed, model, groups_of, export)
    if by_label is not None:
        job.metrics |= score_clusters(by_label)


def _embeddings(placed: Placed, model: ClusterModel, kept: list[str]) -> pa.Table:
    pages, positions = placed
    return with_kept(pages, pa.table({"vector": model.vectors(positions)}), kept)
