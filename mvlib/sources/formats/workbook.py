"""Excel and OpenDocument workbooks. A sheet is read as the CSV file that it would be saved as."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mvlib.sources.cells import spell
from mvlib.sources.formats import csv
from mvlib.sources.formats.context import Damage, ReadContext, Row, RowBatch
from mvlib.sources.formats.headers import HEADER_LINES, find_header
from mvlib.sources.read_stats import OTHER_SHEET

MIN_WORDS, MIN_PROSE_CELLS = 5, 10


class Sheet(NamedTuple):
    name: str
    lines: list[csv.Line]
    columns: list[str]
    n_prose_cells: int
    is_visible: bool


def read(context: ReadContext) -> Iterator[Row | RowBatch]:
    """Read each visible sheet that has the needed columns, and list the others that hold cells."""
    context.unit = "row"
    sheets = list(_sheets(context))
    usable = [s for s in sheets if s.is_visible and not context.describe_lack(s.columns)]
    others = [sheet for sheet in sheets if sheet not in usable]
    # A budget among documents, or a sheet of totals, is left out. The bulk of the prose is not.
    least = max(MIN_PROSE_CELLS, sum(sheet.n_prose_cells for sheet in usable))
    needs_one = context.file.named and not usable
    for sheet in sorted(others, key=lambda sheet: -sheet.n_prose_cells):
        if sheet.is_visible and (sheet.n_prose_cells >= least or needs_one):
            context.check_columns(sheet.columns)
    for sheet in others:
        context.reject(None, OTHER_SHEET, sheet.name)
    for number, sheet in enumerate(usable):
        context.label = f"{context.file.label}:{sheet.name}" if number else context.file.label
        yield from csv.read_table(iter(sheet.lines), context, ",")


def _sheets(context: ReadContext) -> Iterator[Sheet]:
    with context.bytes() as stream:
        content = io.BytesIO(stream.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        for about in book.sheets_metadata:
            cells = book.get_sheet_by_name(about.name, load_merged_cells=False)
            rows, first = cells.to_python(), cells.start[0] + 1 if cells.start else 1
            lines = list(map(_as_line, rows))
            if header := find_header(lines[:HEADER_LINES], context.columns, ","):
                if not header.cells[-1].strip():  # or a note beside the table would not fit it
                    named = [*header.cells[:-1], f"(column {len(header.cells)})"]
                    lines[header.start] = _as_line(named)
                n_prose = sum(str(cell).count(" ") >= MIN_WORDS for row in rows for cell in row)
                is_visible = about.visible == SheetVisibleEnum.Visible
                numbered = list(enumerate(lines, first))
                yield Sheet(about.name, numbered, header.names, n_prose, is_visible)
    except CalamineError as fault:
        raise Damage(f"it is no workbook that can be opened ({fault})") from None


def _as_line(cells: list[Any]) -> str:
    texts = ((spell(cell) or "").replace("\r\n", "\n").replace('"', '""') for cell in cells)
    return ",".join(f'"{text}"' for text in texts) + "\n"
