"""Detection of a table's header, among the titles above it and further headings below it."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mvlib.sources.columns import BODY, Columns, canonical, unique_headings

HEADER_LINES = 50  # how far down the header may be
MAX_FURTHER_HEADERS = 2
# Qualtrics and SurveyMonkey write these in their last header row.
SURVEY_HEADING = re.compile(r'\{"ImportId":.*|Open-Ended Response')
NUMBER_OR_DATE = re.compile(r"\d[\d\s:.,/TZ+-]*")
WORDS = re.compile(r".*[^\W\d]{3} .*|[A-Z][a-z]+[A-Z].*", re.DOTALL)  # more than NA or unknown
MIN_TYPED_ROWS, MIN_TYPED_COLUMNS = 10, 2


class Header(NamedTuple):
    cells: list[str]
    separator: str
    start: int  # how many lines are above it
    n_lines: int  # up to its end, titles included

    @property
    def names(self) -> list[str]:
        """The distinct names of the columns, up to the last that has a heading."""
        cells = [cell.strip() for cell in self.cells]
        width = max(place for place, cell in enumerate(cells, 1) if cell)
        return unique_headings(cells[:width])


def find_header(lines: list[str], columns: Columns, separators: str) -> Header | None:
    """Return the row that names most of the wanted columns, or None if the file is blank."""

    def score(header: Header) -> tuple[bool, int, int]:
        if columns.lacking(header.cells):
            return False, -header.n_lines, len(header.names)
        # A row such as `Title,My export` names a column too, so a body counts for more.
        has_body = any(canonical(cell) in BODY for cell in header.cells)
        return True, has_body + sum(map(columns.knows, header.cells)), len(header.names)

    lines = ["\n" if line.lstrip('"').startswith("sep=") else line for line in lines]  # for Excel
    candidates = (row for mark in separators for row in _possible_headers(lines, mark, columns))
    return max(candidates, key=score, default=None)


def _possible_headers(lines: list[str], separator: str, columns: Columns) -> Iterator[Header]:
    """Yield the rows down to the first full one. Below it, "comment" is most likely a value."""
    parser = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Header] = []
    for cells in parser:
        rows.append(Header(cells, separator, rows[-1].n_lines if rows else 0, parser.line_num))
    widths = [count_filled(row.cells) for row in rows]
    cells_by_width = Counter(width for width in widths for _ in range(width))
    n_full, has_header = 0, False  # of the rows above
    for row, width, width_above in zip(rows, widths, [0, *widths], strict=False):
        signs = (not width_above, sum(map(columns.knows, row.cells)) > 1, n_full == 1)
        if width and (not n_full or (sum(signs) > 1 and not (has_header and width_above))):
            yield row
        if width and width >= cells_by_width.most_common(1)[0][0]:
            has_header = has_header if n_full else not columns.lacking(row.cells)
            n_full += 1


def count_further_headers(rows: list[list[str]]) -> int:
    """Count the first rows that continue the header, as the questions of a survey do.

    Such a row has words in every column in which all the rows below have numbers or dates.
    """
    first, below = rows[:MAX_FURTHER_HEADERS], rows[MAX_FURTHER_HEADERS:]
    columns = enumerate(zip(*below, strict=False)) if len(below) >= MIN_TYPED_ROWS else []
    typed = [place for place, cells in columns if all(map(NUMBER_OR_DATE.fullmatch, cells))]

    def is_header(row: list[str]) -> bool:
        cells = [row[place] for place in typed if place < len(row)]
        has_words = all(map(str.strip, cells)) and any(map(WORDS.fullmatch, cells))
        # Headings differ, where "Not available" would repeat.
        are_headings = has_words and len(set(cells)) == len(cells) >= MIN_TYPED_COLUMNS
        return are_headings and not any(map(NUMBER_OR_DATE.match, cells))

    marked = (n for n, row in enumerate(first, 1) if any(map(SURVEY_HEADING.fullmatch, row)))
    return max([len([*itertools.takewhile(is_header, first)]), *marked])


def count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
