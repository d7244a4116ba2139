"""`mvlib cluster`: named clusters of pages, from their text and tags."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.clustering.model import (
    CHECKPOINT_CLASSES,
    MODEL_CLASSES,
    UNASSIGNED,
    ClusterModel,
    Placed,
    assign,
    clusters_table,
    fit_clustering,
    place,
)
from mvlib.clustering.scores import contingency, score_clusters
from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.lineage import NO_LINEAGE, Lineage
from mvlib.report.clusters import describe_clustering
from mvlib.runs.models import ModelFile
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.corpus import ExportSettings, PageSettings
from mvlib.settings.terms import TermSettings
from mvlib.stages.export import check_export, write_export
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.stages.tables import with_kept
from mvlib.storage import Location
from mvlib.text.vocabulary import most_frequent, tally

MODEL_FILE = ModelFile("clusters.npz", (*MODEL_CLASSES, *CHECKPOINT_CLASSES))
# A column with more values than this is no labelling to score against.
MAX_LABELS = 2000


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
    with job.phase("fit", "Clustering"):
        clustering = fit_clustering(pages.shards, settings, terms, job.seed, lineage)
    model = clustering.model
    _write_pages(job, pages, clustering.placed, model, export)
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
    pages = read_pages(job, source, *model.space.needed_and_optional)
    with job.phase("assign", "Assigning pages"):
        placed = pages.shards.zip(pages.shards.map(place, model.space))
    _write_pages(job, pages, placed, model, export)
    job.report.title = f"{pages.n_pages:,} pages placed in {len(model.names):,} clusters"
    job.report.facts["Without usable words or tags"] = job.metrics["unassigned_pages"]


def scored_labels(pages: Pages) -> pa.Array:
    """The labels to score against; none if the column holds no labelling."""
    labels = most_frequent(pages.shards, _count_labels, MAX_LABELS)
    names = labels.table["word"].combine_chunks()
    return names if 1 < labels.n_distinct <= MAX_LABELS else names[:0]


def tally_labels(
    pages: pa.Table, groups: np.ndarray, n_groups: int, labels: pa.Array
) -> tuple[int, np.ndarray]:
    """How many pages are in no group, and the contingency table."""
    numbers = pc.index_in(pages["label"], labels).fill_null(-1).to_numpy()
    return int((groups == UNASSIGNED).sum()), contingency(groups, numbers, n_groups, len(labels))


def _write_pages(
    job: Job, pages: Pages, placed: Shards[Placed], model: ClusterModel, export: ExportSettings
) -> None:
    with job.phase("write", "Writing tables"):
        job.result.write_shards("assignments", placed, _assignments, model, pages.kept)
        job.result.write_shards("embeddings", placed, _embeddings, model, pages.kept)
        labels = scored_labels(pages)
        n_unassigned, table = placed.sum(_tally, model.centres, labels)
    write_export(job, export, placed, _assignments, model, [], pages=pages)
    job.metrics |= {"pages": pages.n_pages, "unassigned_pages": n_unassigned}
    if len(labels):
        job.metrics |= score_clusters(table)


def _assignments(placed: Placed, model: ClusterModel, kept: list[str]) -> pa.Table:
    pages, positions = placed
    return with_kept(pages, model.assignments(positions), kept)


def _embeddings(placed: Placed, model: ClusterModel, kept: list[str]) -> pa.Table:
    pages, positions = placed
    return with_kept(pages, pa.table({"vector": model.vectors(positions)}), kept)


def _count_labels(pages: pa.Table) -> Iterator[pa.Table]:
    yield tally(pages["label"])


def _tally(placed: Placed, centres: np.ndarray, labels: pa.Array) -> tuple[int, np.ndarray]:
    pages, positions = placed
    return tally_labels(pages, assign(positions, centres).cluster, len(centres), labels)
