"""Each item's facets in order of weight: for tables, the export, the report and scores."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.leaders import Leaders
from mvlib.matrices import present
from mvlib.mpca.labels import flat_labels, label_matrix
from mvlib.mpca.profiles import OPENING, Assigned
from mvlib.report.facets import MAX_WORD_CARDS
from mvlib.settings.corpus import ExportSettings
from mvlib.stages.export import write_export
from mvlib.stages.items import Items
from mvlib.stages.job import Job
from mvlib.stages.tables import with_kept

OK, NO_WORDS = "ok", "no usable words"
# A list of an item's facets that is meant for reading stops here.
MIN_SHOWN_WEIGHT = 0.05


def write_memberships(
    job: Job, items: Items, assigned: Shards[Assigned], legend: pa.Table, export: ExportSettings
) -> None:
    """`legend` has the id (`facet`) and the `name` of each of the model's facets."""
    with job.phase("write", "Writing tables"):
        job.result.write_shards("memberships", assigned, _memberships, legend, items.kept)
        job.result.write_shards("items", assigned, _items, legend, items.kept)
        n_empty = assigned.sum(_count_empty)
    write_export(job, export, assigned, _exported, legend, pages=items.pages)
    job.metrics |= {"of": items.of, "items": items.n_items, "items_without_facets": n_empty}
    if n_empty:
        job.report.facts["Without usable words"] = n_empty


def frequent_words(block: Assigned) -> Leaders:
    """The words that the report has room for, each with its facets and their weights."""
    starts, facets, weights = _shown_facets(block)
    columns = {
        "group": np.zeros(len(block.about), np.int8),
        "score": block.lengths,
        "id": block.about["id"],
        "facets": pa.ListArray.from_arrays(starts, facets),
        "weights": pa.ListArray.from_arrays(starts, weights),
    }
    return Leaders(pa.table(columns), MAX_WORD_CARDS)


def score_top_labels(block: tuple[Assigned, pa.Table], names: list[str]) -> tuple[int, int]:
    """How many labelled pages lead with one of their labels, and how many there are."""
    assigned, pages = block
    rows, facets, _ = _ranked_facets(assigned, least=np.inf)
    n_right = np.count_nonzero(label_matrix(pages, names)[rows, facets]) if len(rows) else 0
    return int(n_right), int(np.count_nonzero(np.diff(flat_labels(pages)[1])))


def _ranked_facets(block: Assigned, least: float = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(row, facet, weight), each row's by falling weight. Its first is there however light."""
    cells = block.memberships.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    rows, facets, weights = cells.row[order], cells.col[order].astype(np.int32), cells.data[order]
    shown = (weights >= least) | (np.diff(rows, prepend=-1) > 0)
    return rows[shown], facets[shown], weights[shown]


def _shown_facets(block: Assigned) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(each item's start, facets, weights) of the lists that are meant for reading."""
    rows, facets, weights = _ranked_facets(block, MIN_SHOWN_WEIGHT)
    return np.searchsorted(rows, np.arange(len(block.about) + 1)).astype(np.int32), facets, weights


def _memberships(block: Assigned, legend: pa.Table, kept: list[str]) -> pa.Table:
    rows, facets, weights = _ranked_facets(block)
    about = block.about.drop_columns(OPENING).take(rows)
    results = {"facet": legend["facet"].take(facets), "weight": weights}
    return with_kept(about, pa.table(results), kept)


def _items(block: Assigned, legend: pa.Table, kept: list[str]) -> pa.Table:
    """One row per item: its status, and its leading facet if it has any."""
    is_empty = ~present(block.memberships)
    _, facets, weights = _ranked_facets(block, least=np.inf)
    leading = pa.array(np.cumsum(~is_empty) - 1, mask=is_empty)
    facet = pa.array(facets).take(leading)
    entropies = block.memberships.copy()
    entropies.data *= -np.log(entropies.data)
    results = {
        "status": pa.array([OK, NO_WORDS]).take(is_empty.astype(np.int8)),
        "facet": legend["facet"].take(facet),
        "name": legend["name"].take(facet),
        "weight": pa.array(weights).take(leading),
        "effective_facets": pa.array(np.exp(entropies.sum(axis=1)), mask=is_empty),
        "tokens": block.lengths.round().astype(np.int64),
    }
    return with_kept(block.about, pa.table(results), kept)


def _exported(block: Assigned, legend: pa.Table) -> pa.Table:
    starts, facets, weights = _shown_facets(block)
    percentages = pa.array((100 * weights).round().astype(int)).cast(pa.string())
    names = legend["name"].combine_chunks().take(facets)
    parts = pc.binary_join_element_wise(names, " (", percentages, "%)", "")
    listed = pc.binary_join(pa.ListArray.from_arrays(starts, parts), "; ")
    table = _items(block, legend, []).select(["id", "facet", "name", "weight", "status"])
    table = table.set_column(3, "weight", pc.round(table["weight"], 3))
    table = table.rename_columns({"name": "facet_name", "weight": "facet_weight"})
    return table.add_column(4, "all_facets", listed)


def _count_empty(block: Assigned) -> int:
    return int((~present(block.memberships)).sum())
