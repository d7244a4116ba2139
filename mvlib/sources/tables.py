"""Pages from data in memory: strings, pandas and Arrow tables, and the blocks of a DataFrame.

They become records as the rows of a file do, and then follow the same rules.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Engine, Shards
from mvlib.engine.keys import count_blocks
from mvlib.errors import MvlibError
from mvlib.progress import log
from mvlib.settings.sources import PageSettings
from mvlib.sources import records
from mvlib.sources.cells import column_of
from mvlib.sources.columns import Columns, find, unique_headings
from mvlib.sources.pages import Pages, finish_pages, finish_rows, gather_pages
from mvlib.sources.read_stats import CONFLICT, ReadStats
from mvlib.sources.shuffle import RecordBlock


def as_batch(table: Any, columns: Columns, labels: pa.Array | None = None) -> pa.RecordBatch:
    """Convert a table, or a sequence of strings, to the batch that a file's reader would give.

    Without an id column, rows are numbered from 0; with one, a row that lacks its id is `row:N`.
    Lists of `labels` take the place of the table's own.
    """
    if hasattr(table, "columns"):
        batch = _known_columns(table, columns)
    else:
        batch = pa.record_batch({records.DOCUMENT: _as_texts(table)})
    if labels is not None:
        own = [name for name, _ in find(batch, columns.roles["label"])]
        batch = batch.drop_columns(own).append_column("labels", labels)
    ids = pa.array(np.arange(len(batch))).cast(pa.string())
    if find(batch, columns.roles["id"]):
        ids = pc.binary_join_element_wise("row", ids, ":")
    return with_provenance(batch, ids)


def with_provenance(batch: pa.RecordBatch, made_up_ids: pa.Array) -> pa.RecordBatch:
    """Add the columns that say where each row is from."""
    batch = batch.append_column(records.SOURCE, pa.repeat("The table", len(batch)))
    batch = batch.append_column(records.POSITION, pa.array(np.arange(len(batch))))
    return batch.append_column(records.MADE_UP_ID, made_up_ids)


def check_columns(names: list[str], columns: Columns) -> None:
    if complaint := columns.describe_lack(names):
        raise MvlibError(f"The table {complaint}")


def page_table(batch: pa.RecordBatch, settings: PageSettings, columns: Columns) -> pa.Table:
    """Return a page for each row, in their order, whether or not ids repeat."""
    rows = records.records_of(settings.tag_separator, batch, columns, stats := ReadStats())
    return finish_rows(RecordBlock(rows, stats), columns)


def shard_batch(
    engine: Engine, batch: pa.RecordBatch, settings: PageSettings, columns: Columns
) -> Pages:
    """Make pages of a batch that the driver holds."""
    n_blocks = count_blocks(batch.nbytes)
    return read_blocks(engine.distribute([batch]), pa.record_batch, n_blocks, settings, columns)


def read_blocks(
    sources: Shards[Any],
    to_batch: Callable[[Any], pa.RecordBatch],
    n_blocks: int,
    settings: PageSettings,
    columns: Columns,
) -> Pages:
    """Make one page per id of sharded rows. `n_blocks` is a guess; see `gather_pages`."""

    def read(source: Any, stats: ReadStats) -> Iterator[pa.Table]:
        yield records.records_of(settings.tag_separator, to_batch(source), columns, stats)

    blocks, totals = gather_pages(sources, read, n_blocks, settings)
    if not totals.n_pages:
        raise MvlibError("There are no rows to fit a model to.")
    if n_lost := totals.stats.set_aside[CONFLICT]:
        log.warning("The fit leaves out %d rows whose id is also that of another text.", n_lost)
    return finish_pages(blocks, totals, settings, columns)


def _known_columns(table: Any, columns: Columns) -> pa.RecordBatch:
    is_arrow = isinstance(table, pa.Table | pa.RecordBatch)
    names = unique_headings(list(map(str, table.column_names if is_arrow else table.columns)))
    check_columns(names, columns)
    known = {name: number for number, name in enumerate(names) if columns.knows(name)}
    if is_arrow:
        cells = pa.table(table).columns
        return pa.record_batch({name: cells[n].combine_chunks() for name, n in known.items()})
    return pa.record_batch({name: _from_pandas(table.iloc[:, n]) for name, n in known.items()})


def _from_pandas(series: Any) -> pa.Array:
    return column_of(series.astype(object).where(series.notna(), None).tolist())


def _as_texts(texts: Any) -> pa.Array:
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise MvlibError(f"Give a table or a list of strings, not a {type(texts).__name__}.")
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = texts.to_pylist()
    values = texts.to_numpy(object, na_value=None) if hasattr(texts, "notna") else texts
    values = [None if isinstance(text, float) and math.isnan(text) else text for text in values]
    if odd := {type(text).__name__ for text in values if not isinstance(text, str | None)}:
        raise MvlibError(f"Give a table or a list of strings, not a list of {min(odd)}.")
    return column_of(values).cast(pa.large_string())
