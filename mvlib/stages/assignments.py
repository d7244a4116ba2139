"""What `cluster` and `taxonomy` share: each page's one group, and its score against labels."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.clustering.model import ClusterModel
from mvlib.clustering.positions import UNASSIGNED, Placed, place
from mvlib.clustering.scores import contingency
from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.settings.corpus import ExportSettings, PageSettings
from mvlib.stages.export import write_export
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.stages.tables import with_kept
from mvlib.taxonomy.model import TaxonomyModel
from mvlib.text.vocabulary import most_frequent, tally

# A column with more values than this is no labelling to score against.
MAX_LABELS = 2000

Model = ClusterModel | TaxonomyModel
GroupsOf = Callable[[Rows], np.ndarray]  # from positions, each page's place in `model.names`


def place_new_pages(job: Job, source: PageSettings, model: Model) -> tuple[Pages, Shards[Placed]]:
    pages = read_pages(job, source, *model.space.needed_and_optional, is_fit=False)
    with job.phase("assign", "Assigning pages"):
        return pages, pages.shards.zip(pages.shards.map(place, model.space))


def write_assignments(
    job: Job,
    pages: Pages,
    placed: Shards[Placed],
    model: Model,
    groups_of: GroupsOf,
    export: ExportSettings,
) -> np.ndarray | None:
    """Returns the contingency table of groups and labels, if the pages have labels."""
    with job.phase("write", "Writing assignments"):
        job.result.write_shards("assignments", placed, _assignments, model, pages.kept)
        labels = _scored_labels(pages)
        n_unassigned, table = placed.sum(_tally, groups_of, len(model.names), labels)
    write_export(job, export, placed, _assignments, model, [], pages=pages)
    job.metrics |= {"pages": pages.n_pages, "unassigned_pages": n_unassigned}
    return table if len(labels) else None


def _assignments(placed: Placed, model: Model, kept: list[str]) -> pa.Table:
    pages, positions = placed
    return with_kept(pages, model.assignments(positions), kept)


def _scored_labels(pages: Pages) -> pa.Array:
    """The labels to score against; none if the column holds no labelling."""
    labels = most_frequent(pages.shards, _count_labels, MAX_LABELS)
    names = labels.table["word"].combine_chunks()
    return names if 1 < labels.n_distinct <= MAX_LABELS else names[:0]


def _count_labels(pages: pa.Table) -> Iterator[pa.Table]:
    yield tally(pages["label"])


def _tally(
    placed: Placed, groups_of: GroupsOf, n_groups: int, labels: pa.Array
) -> tuple[int, np.ndarray]:
    """How many pages are in no group, and the contingency table."""
    pages, positions = placed
    groups = groups_of(positions)
    numbers = pc.index_in(pages["label"], labels).fill_null(-1).to_numpy()
    return int((groups == UNASSIGNED).sum()), contingency(groups, numbers, n_groups, len(labels))
