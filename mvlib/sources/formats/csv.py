"""CSV and TSV as spreadsheets and scripts write them. The header decides the separator."""

import csv
import io
import itertools
import re
from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mvlib.sources.cells import empty_to_null
from mvlib.sources.formats import headers
from mvlib.sources.formats.context import ReadContext, Row, RowBatch, batched
from mvlib.sources.formats.headers import Header, count_filled
from mvlib.sources.read_stats import ABOVE_HEADER, FURTHER_HEADER
from mvlib.sources.streams import MAX_RECORD_CHARACTERS

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"  # for a table of one column
REPEATED_HEADER = "repeated header"
# The rows of small files share a batch. A long file fills its own, at less cost a row.
ROWS_SINGLY = 1000
BYTES_PER_CELL = 60  # what Python spends beside its text
TITLE = "title above the header"
QUOTE_HINT = "within quotes write it twice"
# Fewer lines may fit the header by chance, so they must also start with like keys.
MANY_ROWS = 8
KEY = re.compile(r"(?P<number>\d+)|(?P<url>\w+://\S+)|(?P<code>\S*\d\S*)")

Line = tuple[int, str]
Parsed = tuple[int, list[str], int]  # a row's first line, its cells, and their characters

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


def read(context: ReadContext) -> Iterator[Row | RowBatch]:
    return read_table(context.lines(), context, SEPARATORS)


def read_table(
    lines: Iterator[Line], context: ReadContext, separators: str
) -> Iterator[Row | RowBatch]:
    head = list(itertools.islice(lines, headers.HEADER_LINES))
    header = headers.find_header([line for _, line in head], context.columns, separators)
    if header is None:
        return
    context.check_decoded("".join(header.cells), header.start + 1)
    names = header.names
    context.check_columns(names)
    _count_titles(head[: header.start], header, context)
    wanted = [(place, name) for place, name in enumerate(names) if context.columns.wants(name)]
    below = head[header.n_lines :]
    separator = NO_SEPARATOR if _is_one_column(header, below) else header.separator
    rows = _rows(itertools.chain(below, lines), separator, header, context)
    first_rows = csv.reader((line for _, line in below), delimiter=separator)
    n_further = headers.count_further_headers(list(filter(count_filled, first_rows)))
    for number, *_ in itertools.islice(rows, n_further):
        context.reject(number, FURTHER_HEADER)
    for number, cells, size in itertools.islice(rows, ROWS_SINGLY):
        yield Row(number, {name: cells[place] or None for place, name in wanted}, size)
    for parsed in batched(rows, lambda row: row[2] + BYTES_PER_CELL * len(names)):
        numbers, table, _ = zip(*parsed, strict=True)
        columns = {
            name: empty_to_null(pa.array([cells[place] for cells in table], pa.string()))
            for place, name in wanted
        }
        yield RowBatch(np.array(numbers), pa.record_batch(columns))


def _count_titles(lines: list[Line], header: Header, context: ReadContext) -> None:
    """Count the lines above the header, and list those as full as it, which may be rows."""
    for number, line in lines:
        width = count_filled(next(csv.reader([line], delimiter=header.separator)))
        if width >= max(count_filled(header.cells), 2):
            context.reject(number, ABOVE_HEADER)
        elif width:
            context.pass_over(TITLE)


def _is_one_column(header: Header, below: list[Line]) -> bool:
    """Return whether commas are only text. If all rows have as many, the header is a title."""
    rows = csv.reader((line for _, line in below), delimiter=header.separator)
    widths = [len(cells) for cells in rows if cells]
    is_table = len(widths) > 1 and min(widths) == max(widths) > 1
    return len(header.cells) == 1 and not is_table


def _rows(
    lines: Iterator[Line], separator: str, header: Header, context: ReadContext
) -> Iterator[Parsed]:
    """Yield each row that is not empty and fits the header."""
    feed, width = _Feed(lines), len(header.names)
    parser = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    may_be_unquoted = separator in ("\t", NO_SEPARATOR)  # so that quotes are mere text
    quotes_properly = False  # as far as the rows above show
    while True:
        feed.taken.clear()
        try:
            cells = next(parser, None)
            if cells is None:
                return
            fault = len(cells) != width and _bad_width(cells, width)
        except csv.Error:
            if mended := _without_padding(feed.taken, separator):
                feed.put_back(mended)
                continue
            fault = f"a quote is never closed, or has text after it; {QUOTE_HINT}"
        number, line = feed.taken[0]
        if not (fault or quotes_properly) and '"' in line:
            if _are_rows(feed.taken, separator, width):
                fault = f"a quote opens here and takes in the rows below; {QUOTE_HINT}"
            else:
                quotes_properly = any(separator in cell or "\n" in cell for cell in cells or [])
        if fault:
            feed.put_back(feed.taken[1:])  # the quote may have swallowed good rows
            cells = line.rstrip("\n").split(separator)
            if not may_be_unquoted or _bad_width(cells, width):
                context.damaged(number, fault)
                continue
        if cells == header.cells:  # files joined end to end
            context.pass_over(REPEATED_HEADER)
        elif cells and (text := "".join(cells)).strip() and context.is_decoded(text, number):
            yield number, cells, len(text)


def _without_padding(lines: list[Line], separator: str) -> list[Line] | None:
    """Return the lines without spaces after closing quotes, or None if there are none."""
    row, mark = "".join(line for _, line in lines), re.escape(separator)
    mended = re.sub(rf'((?:^|{mark}) *"[^"]*(?:""[^"]*)*") *(?={mark}|$)', r"\1", row)
    return list(enumerate(io.StringIO(mended), lines[0][0])) if mended != row else None


def _are_rows(lines: list[Line], separator: str, width: int) -> bool:
    """Return whether what parsed as one row is really several, between two stray quotes."""
    rows = [line.split(separator) for _, line in lines]
    if 1 in (len(rows), width) or any(_bad_width(row, width) or not row[0].strip() for row in rows):
        return False
    if len(rows) >= MANY_ROWS or (separator == "\t" and width > 2):  # hardly any cell holds tabs
        return True
    starts = {start and start.lastgroup for start in (KEY.fullmatch(row[0]) for row in rows)}
    return len(starts) == 1 and None not in starts


def _bad_width(cells: list[str], width: int) -> str | None:
    fits = len(cells) >= width and not any(map(str.strip, cells[width:]))
    if fits or not any(map(str.strip, cells)):
        return None
    hint = "; put quotes around a cell that holds the separator" if len(cells) > width else ""
    return f"the header has {width} cells and this row has {len(cells)}{hint}"


class _Feed:
    """An iterator of lines for the parser, which remembers those of the current row."""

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
