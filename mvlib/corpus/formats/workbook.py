"""Excel and OpenDocument workbooks. A sheet is read as the CSV file that it would be saved as."""

import io
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mvlib.corpus.cells import spell
from mvlib.corpus.formats import csv
from mvlib.corpus.formats.headers import HEADER_LINES, find_header
from mvlib.corpus.ledger import OTHER_SHEET, OTHER_TYPE
from mvlib.corpus.reading import Batch, Damage, Reading, Row


def read(reading: Reading) -> Iterator[Row | Batch]:
    """Read each visible sheet that has the needed columns, and list the others that hold cells."""
    reading.unit = "row"
    sheets, others = {}, {}
    for name, lines, is_visible in _sheets(reading):
        header = find_header([line for _, line in lines[:HEADER_LINES]], reading.columns, ",")
        if header and is_visible and not reading.complaint(header.names):
            sheets[name] = lines
        elif header:
            others[name] = header.names
    if others and not sheets:
        if not reading.file.named:  # such as a budget among a folder's documents
            reading.reject(None, OTHER_TYPE)
            return
        reading.check_columns(next(iter(others.values())))
    for name in others:
        reading.reject(None, OTHER_SHEET, name)
    for number, (name, lines) in enumerate(sheets.items()):
        reading.label = f"{reading.file.label}:{name}" if number else reading.file.label
        yield from csv.read_table(iter(lines), reading, ",")


def _sheets(reading: Reading) -> Iterator[tuple[str, list[csv.Line], bool]]:
    with reading.bytes() as stream:
        content = io.BytesIO(stream.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        for about in book.sheets_metadata:
            sheet = book.get_sheet_by_name(about.name)
            first = sheet.start[0] + 1 if sheet.start else 1
            rows = enumerate(sheet.to_python(), first)
            lines = [(number, ",".join(map(_quoted, row)) + "\n") for number, row in rows]
            yield about.name, lines, about.visible == SheetVisibleEnum.Visible
    except CalamineError as fault:
        raise Damage(f"it is no workbook that can be opened ({fault})") from None


def _quoted(cell: Any) -> str:
    text = (spell(cell) or "").replace("\r\n", "\n").replace('"', '""')
    return f'"{text}"'
