"""`--export FILE.csv`: the user's own rows with their results, for a spreadsheet."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from mvlib.commands.job import Job
from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.sources import spreadsheet
from mvlib.sources.cells import conform
from mvlib.sources.pages import Pages
from mvlib.sources.patterns import covers
from mvlib.storage import Location

MAX_SHEET_ROWS = 1_048_575  # Excel's, below the header
SCRATCH = ".export"  # in the result folder, the one place that all machines are known to share


def check_export(job: Job, export: str | None, inputs: Sequence[str] = ()) -> None:
    """Refuse an export that would destroy a file, or be read as input by the next run."""
    if not export:
        return
    target = Location.of(export)
    if target.is_folder() or not target.path.lower().endswith(".csv"):
        raise MvlibError(f"--export writes a CSV file, so {target} should be a name like rows.csv.")
    read = [*inputs, *(entry["path"] for entry in job.inputs)]
    if any(covers(name, target) for name in read):
        raise MvlibError(f"{target} would be part of the input. Give --export a file outside it.")
    if target.is_file() and not job.settings.overwrite:
        raise MvlibError(f"{target} exists. Add --overwrite to replace it.")


def write_export(job: Job, export: str, pages: Pages, results: Shards[pa.Table]) -> None:
    """Write each page's `results`, whose first column is its id, beside the input's own rows."""
    check_export(job, export)
    target = Location.of(export)
    with job.phase("export", "Writing the export"):
        sheets: Shards[Any] = results.map(spreadsheet.result_cells)
        if pages.origin:
            sheets = spreadsheet.beside_own_rows(pages.origin, pages.shards, sheets)
        names = itertools.chain(*sheets.collect(lambda sheet: sheet.column_names if sheet else []))
        headings = spreadsheet.headings(list(dict.fromkeys(names)), "tag_files" in job.metrics)
        scratch = job.result.out / SCRATCH
        try:
            n_rows, n_cut = sheets.numbered().sum(_write_part, list(headings), scratch)
            parts = ((scratch / str(number)).read_bytes() for number in range(len(sheets)))
            # Without the mark, Excel reads UTF-8 as a legacy code page.
            header = _as_csv([map(spreadsheet.escape_cell, headings.values())]).encode("utf-8-sig")
            target.write_pieces(itertools.chain([header], parts))
        finally:
            scratch.delete()
    job.report.facts["Exported"] = f"{n_rows:,} rows to {target}"
    if n_cut:
        job.report.warnings.append(f"{n_cut:,} exported cells were cut to the length Excel holds.")
    if n_rows > MAX_SHEET_ROWS:
        job.report.warnings.append(f"Excel shows only {MAX_SHEET_ROWS:,} rows of the export.")


def _write_part(
    numbered: tuple[int, pa.Table | None], names: list[str], scratch: Location
) -> tuple[int, int]:
    """Write a block's rows, and count them and the cells that were too long."""
    number, sheet = numbered
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    columns = conform(sheet, schema).to_pydict().values() if sheet else []
    rows = list(zip(*columns, strict=True))
    content = _as_csv(map(spreadsheet.escape_cell, row) for row in rows)
    (scratch / str(number)).write_bytes(content.encode())
    cells = filter(None, itertools.chain(*columns))
    return len(rows), sum(len(cell) > spreadsheet.MAX_CELL_CHARACTERS for cell in cells)


def _as_csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    # All in quotes: where Excel splits at semicolons, `a;=1+1` would otherwise hold a formula.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
