"""CSV and TSV as spreadsheets and scripts write them. The header decides the separator."""

import csv
import itertools
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from mvlib.corpus.columns import BODY, Columns, canonical
from mvlib.corpus.reading import MAX_RECORD_CHARACTERS, Reading, Row

SEPARATORS = ",\t;|"
HEADER_LINES = 50  # how far down the header may be
REPEATED_HEADER = "repeated header"

Line = tuple[int, str]

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


class Header(NamedTuple):
    cells: list[str]
    separator: str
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


def read(reading: Reading) -> Iterator[Row]:
    lines = reading.lines()
    head = list(itertools.islice(lines, HEADER_LINES))
    header = _find_header([line for _, line in head], reading.columns)
    if header is None:
        return
    names = header.names
    reading.columns.check(reading.file, [*names, *reading.file.partition])
    wanted = [(place, name) for place, name in enumerate(names) if reading.columns.wants(name)]
    body = itertools.chain(head[header.n_lines :], lines)
    for number, cells in _rows(body, header.separator, len(names), reading):
        if cells == header.cells:  # files joined end to end
            reading.pass_over(REPEATED_HEADER)
        else:
            values = {name: cells[place] or None for place, name in wanted}
            yield Row(number, values, sum(map(len, cells)))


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
    """Any row down to the first full one. Lower down, a lone "comment" is only a value."""
    parser = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [Header(cells, separator, parser.line_num) for cells in parser]
    widths = [sum(bool(cell.strip()) for cell in row.cells) for row in rows]
    cells_by_width = Counter(width for width in widths for _ in range(width))
    is_below = has_header = False
    for row, width, width_above in zip(rows, widths, [0, *widths], strict=False):
        is_plain_header = not has_header and sum(map(columns.knows, row.cells)) > 1
        if width and (not is_below or not width_above or is_plain_header):
            yield row
        if width and width >= cells_by_width.most_common(1)[0][0] and not is_below:
            is_below, has_header = True, not columns.lacking(row.cells)


def _rows(
    lines: Iterator[Line], separator: str, width: int, reading: Reading
) -> Iterator[tuple[int, list[str]]]:
    """(first line, cells) of each row that is not empty and fits the header."""
    feed = _Feed(lines)
    parser = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        feed.taken.clear()
        try:
            cells = next(parser, None)
            if cells is None:
                return
            fault = _misfit(cells, width)
        except csv.Error:
            fault = "a quote is never closed, or has text after it; within quotes write it twice"
        number, line = feed.taken[0]
        if fault:
            # The quote may have swallowed good rows. And in most TSV, quotes are mere text.
            feed.put_back_all_but_first()
            cells = line.rstrip("\n").split(separator)
            if separator != "\t" or _misfit(cells, width):
                reading.damaged(number, fault)
                continue
        if cells and any(map(str.strip, cells)):
            yield number, cells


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

    def put_back_all_but_first(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
