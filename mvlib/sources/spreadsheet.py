"""The input's rows beside their results, in the input's order, as cells that are safe to open."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_strings
from mvlib.sources import records
from mvlib.sources.cells import as_strings, as_text, large
from mvlib.sources.columns import PAGE_COLUMNS, canonical
from mvlib.sources.pages import Origin
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.reader import Reader
from mvlib.sources.repeated_ids import ids_by_text, shared_ids
from mvlib.sources.shuffle import stack_tables
from mvlib.sources.splits import Split

MAX_CELL_CHARACTERS = 32_767  # Excel spills a longer cell into the next rows
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
# Prefixes keep a user's column apart from a result of the same name, and from the keys.
OWN, RESULT = "own:", "result:"
STATUS = RESULT + "status"
SUPERSEDED = "left out: repeated id"


def escape_cell(cell: str | None) -> str:
    """Escape and truncate a cell, so that a spreadsheet shows it and never runs it."""
    if not cell:
        return ""
    if FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        cell = "'" + cell
    return cell if len(cell) <= MAX_CELL_CHARACTERS else cell[: MAX_CELL_CHARACTERS - 1] + "…"


def result_cells(results: pa.Table) -> pa.Table:
    cells = _cells(results, RESULT)
    return pa.table(cells | {"id": cells[RESULT + results.column_names[0]]})


def beside_own_rows(
    origin: Origin, pages: Shards[pa.Table], results: Shards[pa.Table]
) -> Shards[pa.Table | None]:
    """Read the input again, and give each of its rows the `result_cells` of its page."""
    reader, n_blocks = origin.reader.with_every_column(), len(results)
    rows = origin.splits.numbered().regroup(_scatter_rows, stack_tables, n_blocks, reader, n_blocks)
    digests = pages.regroup(_scatter_digests, stack_tables, n_blocks, n_blocks)
    outcomes = digests.zip(results.regroup(_scatter_by_shared_id, stack_tables, n_blocks, n_blocks))
    # Regroup into equal runs of rows rather than splits, since any CSV file is one split.
    starts = np.append(0, np.cumsum(rows.sum(_count_by_split, len(origin.splits))))
    return rows.zip(outcomes).regroup(_join, _restore_order, n_blocks, starts, n_blocks)


def headings(names: list[str], show_tags: bool) -> dict[str, str]:
    """Map the columns worth showing to headings: the user's own first, then the results."""
    own = [name.removeprefix(OWN) for name in names if name.startswith(OWN)]
    results = [name.removeprefix(RESULT) for name in names if name.startswith(RESULT)]
    if not own:
        return {RESULT + name: name for name in results}
    shown = {OWN + name: name for name in own}
    for name in results:
        if name not in PAGE_COLUMNS or (name == "tags" and show_tags):
            heading = name
            while canonical(heading) in map(canonical, shown.values()):
                heading += " (mvlib)"
            shown[RESULT + name] = heading
    return shown


def _cells(table: pa.Table, prefix: str) -> dict[str, pa.Array]:
    def spell(column: pa.Array) -> pa.Array:
        if pa.types.is_floating(column.type):
            return column.cast(pa.string())  # in the fewest digits of its own precision
        return as_text(column, ", ")

    columns = zip(table.column_names, table.columns, strict=True)
    return {prefix + name: as_strings(spell(cells.combine_chunks())) for name, cells in columns}


def _scatter_rows(
    numbered: tuple[int, Split], reader: Reader, n_blocks: int
) -> Iterator[tuple[int, pa.Table]]:
    number, split = numbered
    done = 0
    for batch in reader.batches(split, ReadStats()):
        ids, texts = records.ids_of(batch, reader.columns), records.text_of(batch, reader.columns)
        keys = {"id": ids, "digest": hash_strings(texts)}
        keys |= {"split": np.full(len(batch), number), "row": done + np.arange(len(batch))}
        done += len(batch)
        yield from _scatter_by_shared_id(pa.table(keys | _own_cells(batch, ids, texts)), n_blocks)


def _own_cells(batch: pa.RecordBatch, ids: pa.Array, texts: pa.Array) -> dict[str, pa.Array]:
    """Return the input's own columns. Documents have none, so they show their id and text."""
    names = [name for name in batch.schema.names if not name.startswith(records.INTERNAL)]
    cells = _cells(pa.table(batch.select(names)), OWN)
    is_document = records.is_document(batch)
    if not is_document.true_count:
        return cells
    shown = {OWN + "id": as_strings(ids), OWN + "text": texts}
    for name, values in shown.items():
        shown[name] = pc.if_else(is_document, values, cells.pop(name, large(None)))
    return shown | cells


def _scatter_digests(pages: pa.Table, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    digests = pa.table({"id": pages["id"], "digest": hash_strings(pages["text"])})
    return _scatter_by_shared_id(digests, n_blocks)


def _scatter_by_shared_id(table: pa.Table, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    """Send a row to the block of every page that its id may have become."""
    for block, rows in group_rows(hash_strings(shared_ids(table["id"])), n_blocks):
        yield block, table.take(rows)


def _count_by_split(rows: pa.Table | None, n_splits: int) -> np.ndarray:
    return np.bincount(rows["split"].to_numpy() if rows else np.zeros(0, int), minlength=n_splits)


def _join(
    block: tuple[pa.Table | None, tuple[pa.Table | None, pa.Table | None]],
    starts: np.ndarray,
    n_runs: int,
) -> Iterator[tuple[int, pa.Table]]:
    rows, (digests, results) = block
    if rows is None:
        return
    if digests is not None and results is not None:
        own_ids = ids_by_text(rows["id"], rows["digest"].to_numpy())
        ids = pc.if_else(_places(own_ids, digests).is_valid(), own_ids, rows["id"])
        # A row whose id went to another text was never modelled, so the results are not its own.
        is_page = pc.equal(rows["digest"], digests["digest"].take(_places(ids, digests)))
        matches = pc.if_else(is_page, _places(ids, results), None)
        cells = {name: results[name].take(matches) for name in results.column_names if name != "id"}
        if not pc.all(is_page).as_py():
            cells[STATUS] = pc.if_else(is_page, cells.get(STATUS, large(None)), large(SUPERSEDED))
        for name, column in cells.items():
            rows = rows.append_column(name, column)
    places = starts[rows["split"].to_numpy()] + rows["row"].to_numpy()
    for run, members in group_rows((places * n_runs // starts[-1]).astype(np.uint64), n_runs):
        yield run, rows.take(members)


def _places(ids: pa.ChunkedArray, others: pa.Table) -> pa.ChunkedArray:
    return pc.index_in(ids, others["id"].combine_chunks().cast(pa.string()))


def _restore_order(pieces: list[pa.Table]) -> pa.Table | None:
    rows = stack_tables(pieces)
    return rows and rows.sort_by([("split", "ascending"), ("row", "ascending")])
