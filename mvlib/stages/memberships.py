"""The per-item tables of `facets` and `apply`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.mpca.counts import has_entries
from mvlib.mpca.profiles import OPENING, Assigned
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


def ranked_facets(block: Assigned, least: float = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(row, facet, weight), each row's by falling weight. Its first is there however light."""
    cells = block.memberships.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    rows, facets, weights = cells.row[order], cells.col[order].astype(np.int32), cells.data[order]
    shown = (weights >= least) | (np.diff(rows, prepend=-1) > 0)
    return rows[shown], facets[shown], weights[shown]


def _memberships(block: Assigned, legend: pa.Table, kept: list[str]) -> pa.Table:
    rows, facets, weights = ranked_facets(block)
    about = block.about.drop_columns(OPENING).take(rows)
    results = {"facet": legend["facet"].take(facets), "weight": weights}
    return with_kept(about, pa.table(results), kept)


def _items(block: Assigned, legend: pa.Table, kept: list[str]) -> pa.Table:
    """One row per item: its status, and its leading facet if it has any."""
    is_empty = ~has_entries(block.memberships)
    _, facets, weights = ranked_facets(block, least=np.inf)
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
    rows, facets, weights = ranked_facets(block, MIN_SHOWN_WEIGHT)
    percentages = pa.array((100 * weights).round().astype(int)).cast(pa.string())
    names = legend["name"].combine_chunks().take(facets)
    parts = pc.binary_join_element_wise(names, " (", percentages, "%)", "")
    starts = np.searchsorted(rows, np.arange(len(block.about) + 1)).astype(np.int32)
    listed = pc.binary_join(pa.ListArray.from_arrays(starts, parts), "; ")
    table = _items(block, legend, []).select(["id", "facet", "name", "weight", "status"])
    table = table.set_column(3, "weight", pc.round(table["weight"], 3))
    table = table.rename_columns({"name": "facet_name", "weight": "facet_weight"})
    return table.add_column(4, "all_facets", listed)


def _count_empty(block: Assigned) -> int:
    return int((~has_entries(block.memberships)).sum())
