"""CSV and TSV as spreadsheets and scripts write them. The header decides the separator."""

import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.corpus.cells import empty_to_null
from mvlib.corpus.columns import BODY, Columns, canonical
from mvlib.corpus.decoding import fault_in
from mvlib.corpus.ledger import ABOVE_HEADER
from mvlib.corpus.reading import MAX_RECORD_CHARACTERS, Batch, Damage, Reading, Row, batched

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"  # for a table of one column
HEADER_LINES = 50  # how far down the header may be
REPEATED_HEADER = "repeated header"
# The rows of small files share a batch. A long file fills its own, at less cost a row.
ROWS_SINGLY = 1000
BYTES_PER_CELL = 60  # what Python spends beside its text
TITLE = "title above the header"

Line = tuple[int, str]
Parsed = tuple[int, list[str], int]  # a row's first line, its cells, and their characters

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


class Header(NamedTuple):
    cells: list[str]
    separator: str
    start: int  # how many lines are above it
    n_lines: int  # up to its end, titles included

    @property
    def names(self) -> list[str]:
        """A distinct name for each column, up to the last that has one."""
        cells = [cell.strip() for cell in self.cells]
        width = max(place for place, cell in enumerate(cells, 1) if cell)
        return [
            cell if cell and cell not in cells[:place] else f"{cell} (column {place + 1})".strip()
            for place, cell in enumerate(cells[:width])
        ]


def read(reading: Reading) -> Iterator[Row | Batch]:
    lines = reading.lines()
    head = list(itertools.islice(lines, HEADER_LINES))
    header = _find_header([line for _, line in head], reading.columns)
    if header is None:
        return
    if fault := fault_in("".join(header.cells), header.start + 1):
        raise Damage(fault.cause, fault.line)
    names = header.names
    reading.check_columns(names)
    _account_for_titles(head[: header.start], header, reading)
    wanted = [(place, name) for place, name in enumerate(names) if reading.columns.wants(name)]
    below = head[header.n_lines :]
    separator = NO_SEPARATOR if _is_one_column(header, below) else header.separator
    rows = _rows(itertools.chain(below, lines), separator, header, reading)
    for number, cells, size in itertools.islice(rows, ROWS_SINGLY):
        yield Row(number, {name: cells[place] or None for place, name in wanted}, size)
    for parsed in batched(rows, lambda row: row[2] + BYTES_PER_CELL * len(names)):
        numbers, table, _ = zip(*parsed, strict=True)
        columns = {
            name: empty_to_null(pa.array([cells[place] for cells in table], pa.string()))
            for place, name in wanted
        }
        yield Batch(np.array(numbers), pa.record_batch(columns))


def _account_for_titles(lines: list[Line], header: Header, reading: Reading) -> None:
    """A line that is as full as the header may be a row, so it is listed."""
    for number, line in lines:
        width = _width(next(csv.reader([line], delimiter=header.separator)))
        if width >= max(_width(header.cells), 2):
            reading.reject(number, ABOVE_HEADER)
        elif width:
            reading.pass_over(TITLE)


def _is_one_column(header: Header, below: list[Line]) -> bool:
    """Whether commas are mere text. If all rows have as many, the one name is rather a title."""
    rows = csv.reader((line for _, line in below), delimiter=header.separator)
    widths = [len(cells) for cells in rows if cells]
    is_table = len(widths) > 1 and min(widths) == max(widths) > 1
    return len(header.cells) == 1 and not is_table


def _find_header(lines: list[str], columns: Columns) -> Header | None:
    """The row that names most of the wanted columns. None if the file is blank."""

    def merit(header: Header) -> tuple[bool, int, int]:
        if columns.lacking(header.cells):
            return False, -header.n_lines, len(header.names)
        # A row such as `Title,My export` names a column too, so a body counts for more.
        has_body = any(canonical(cell) in BODY for cell in header.cells)
        return True, has_body + sum(map(columns.knows, header.cells)), len(header.names)

    lines = ["\n" if line.lstrip('"').startswith("sep=") else line for line in lines]  # for Excel
    candidates = (row for mark in SEPARATORS for row in _possible_headers(lines, mark, columns))
    return max(candidates, key=merit, default=None)


def _possible_headers(lines: list[str], separator: str, columns: Columns) -> Iterator[Header]:
    """Any row down to the first full one. Lower down, a "comment" is most likely a value."""
    parser = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Header] = []
    for cells in parser:
        rows.append(Header(cells, separator, rows[-1].n_lines if rows else 0, parser.line_num))
    widths = [_width(row.cells) for row in rows]
    cells_by_width = Counter(width for width in widths for _ in range(width))
    n_full, has_header = 0, False  # of the rows above
    for row, width, width_above in zip(rows, widths, [0, *widths], strict=False):
        signs = (not width_above, sum(map(columns.knows, row.cells)) > 1, n_full == 1)
        if width and (not n_full or (sum(signs) > 1 and not (has_header and width_above))):
            yield row
        if width and width >= cells_by_width.most_common(1)[0][0]:
            has_header = has_header if n_full else not columns.lacking(row.cells)
            n_full += 1


def _rows(
    lines: Iterator[Line], separator: str, header: Header, reading: Reading
) -> Iterator[Parsed]:
    """Each row that is not empty and fits the header."""
    feed, width = _Feed(lines), len(header.names)
    parser = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    may_be_unquoted = separator in ("\t", NO_SEPARATOR)  # so that quotes are mere text
    while True:
        feed.taken.clear()
        try:
            cells = next(parser, None)
            if cells is None:
                return
            fault = len(cells) != width and _misfit(cells, width)
        except csv.Error:
            if mended := _without_padding(feed.taken, separator):
                feed.put_back(mended)
                continue
            fault = "a quote is never closed, or has text after it; within quotes write it twice"
        number, line = feed.taken[0]
        if fault or (separator == "\t" and _are_rows(feed.taken, width)):
            feed.put_back(feed.taken[1:])  # the quote may have swallowed good rows
            cells = line.rstrip("\n").split(separator)
            if fault and (not may_be_unquoted or _misfit(cells, width)):
                reading.damaged(number, fault)
                continue
        if cells == header.cells:  # files joined end to end
            reading.pass_over(REPEATED_HEADER)
        elif cells and (text := "".join(cells)).strip() and reading.is_decoded(text, number):
            yield number, cells, len(text)


def _without_padding(lines: list[Line], separator: str) -> list[Line] | None:
    """The lines without spaces after closing quotes; None if they have none."""
    row, mark = "".join(line for _, line in lines), re.escape(separator)
    mended = re.sub(rf'((?:^|{mark}) *"[^"]*(?:""[^"]*)*") *(?={mark}|$)', r"\1", row)
    return list(enumerate(io.StringIO(mended), lines[0][0])) if mended != row else None


def _are_rows(lines: list[Line], width: int) -> bool:
    """Whether what parsed as one row of TSV is several, between two stray quotes."""
    if len(lines) == 1 or width == 1:
        return False
    rows = [line.split("\t") for _, line in lines]
    return all(len(row) == width and row[0].isdigit() == rows[0][0].isdigit() for row in rows)


def _width(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _misfit(cells: list[str], width: int) -> str | None:
    fits = len(cells) >= width and not any(map(str.strip, cells[width:]))
    if fits or not any(map(str.strip, cells)):
        return None
    hint = "; put quotes around a cell that holds the separator" if len(cells) > width else ""
    return f"the header has {width} cells and this row has {len(cells)}{hint}"


class _Feed:
    """Lines for the parser, remembering those of the current row."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self.taken: list[Line] = []
        self._returned: deque[Line] = deque()
        self._lines = lines

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines))
        return self.taken[-1][1]

    def put_back(self, lines: list[Line]) -> None:
        self._returned.extendleft(reversed(lines))
