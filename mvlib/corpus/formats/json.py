"""JSON Lines, JSON arrays of any size, and the single objects in which tools wrap a table."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from mvlib.corpus.columns import Columns
from mvlib.corpus.formats import bookmarks
from mvlib.corpus.reading import (
    BYTE_ORDER_MARK,
    MAX_RECORD_CHARACTERS,
    TOO_LONG,
    Damage,
    Reading,
    Row,
)
from mvlib.corpus.records import DOCUMENT

CHUNK_CHARACTERS = 2**20
# Keys may differ between records, so this many are searched for the needed ones.
RECORDS_SEARCHED = 1000
WRAPPERS = ("data", "items", "records", "rows", "results", "pages", "posts", "documents")
# Two lines in a row that each open an object: no indented or single value looks like that.
JSON_LINES = re.compile(r"^\{.*\n\s*?^\{", re.MULTILINE)
NOT_BLANK = re.compile(rf"[^\s{BYTE_ORDER_MARK}]")
DECODER = json.JSONDecoder(strict=False)

Value = tuple[int | None, Any, int]  # position, value, size


def read(reading: Reading) -> Iterator[Row]:
    rows = _rows(reading)
    first: list[Row] = []
    names = dict.fromkeys(reading.file.partition)
    for row in itertools.islice(rows, 0 if reading.part.start else RECORDS_SEARCHED):
        first.append(row)
        names |= dict.fromkeys(row.cells)
        if DOCUMENT in names or not reading.columns.lacking(names, every_named=False):
            break
    else:
        if first:
            reading.columns.check(reading.file, list(names))
    yield from first
    yield from rows


def _rows(reading: Reading) -> Iterator[Row]:
    with reading.text() as text:
        head = text.read(CHUNK_CHARACTERS).lstrip(BYTE_ORDER_MARK)
        is_lines = JSON_LINES.search(head) and not head.lstrip().startswith("[")
        if is_lines or reading.part.stop:
            values = _lines(reading)
        else:
            values = _values(_Scanner(head, text), reading.columns)
        for position, value, size in values:
            if isinstance(value, dict):
                is_pinboard = "href" in value and "extended" in value
                yield Row(position, bookmarks.pin(value, reading) if is_pinboard else value, size)
            elif isinstance(value, str):
                yield Row(position, {DOCUMENT: value}, size)
            else:
                reading.unit = "line" if is_lines else "record"
                reading.damaged(position, f"{json.dumps(value)[:40]} is not a JSON object")


def _lines(reading: Reading) -> Iterator[Value]:
    for number, line in reading.lines():
        if not line.isspace() and line:
            try:
                yield number, DECODER.decode(line), len(line)
            except (ValueError, RecursionError) as fault:
                reading.damaged(number, _cause(fault))


def _values(scanner: "_Scanner", columns: Columns) -> Iterator[Value]:
    """The items of arrays, and any values that follow each other, numbered from 1."""
    numbers = itertools.count(1)
    is_first = True
    while scanner.peek():
        if scanner.skip("["):
            while not scanner.skip("]"):
                yield next(numbers), *scanner.value()
                if not scanner.skip(",") and scanner.peek() not in ("]", ""):
                    raise Damage("a comma or ] should follow the record", scanner.line())
        else:
            value, size = scanner.value()
            is_whole_file = is_first and not scanner.peek() and isinstance(value, dict)
            for record in _unwrap(value, columns) if is_whole_file else [value]:
                yield next(numbers), record, 0 if record is not value else size
        is_first = False


def _unwrap(whole: dict[str, Any], columns: Columns) -> list[Any]:
    """The records of a file that is one object: an API's answer, a DataFrame, or one page."""
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    is_page = not columns.lacking(whole, every_named=False)
    if values and all(isinstance(value, dict) for value in values):
        if not is_page:  # {id: record}
            return [{"id": key} | record for key, record in whole.items()]
        keys = {key: None for column in values for key in column}  # {column: {row: cell}}
        return [{name: column.get(key) for name, column in whole.items()} for key in keys]
    if is_page and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    tables = [
        value
        for name, value in whole.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if name.lower() in WRAPPERS or not is_page
        if not columns.lacking(value[0], every_named=False)
    ]
    return list(itertools.chain(*tables)) or [whole]


def _cause(fault: Exception) -> str:
    if isinstance(fault, json.JSONDecodeError):
        near = fault.doc[max(fault.pos - 20, 0) : fault.pos + 20].strip()
        return f"it is not valid JSON near {near!r} ({fault.msg.removesuffix(' at')})"
    return "it is nested too deeply" if isinstance(fault, RecursionError) else str(fault)


class _Scanner:
    """Takes one JSON value at a time from a stream."""

    def __init__(self, head: str, rest: TextIO) -> None:
        self._buffer, self._rest = head, rest
        self._at = 0
        self._lines_dropped = 0

    def line(self, at: int | None = None) -> int:
        return 1 + self._lines_dropped + self._buffer.count("\n", 0, at or self._at)

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (found := NOT_BLANK.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def skip(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def value(self) -> tuple[Any, int]:
        """(the next value, its length)."""
        if not self.peek():
            raise Damage("the file ends before its array does", self.line())
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except (ValueError, RecursionError) as fault:
                # Until the value is whole in the buffer, a fault may only mean that it is cut.
                line = self.line(getattr(fault, "pos", None))
                if len(self._buffer) - self._at >= MAX_RECORD_CHARACTERS:
                    raise Damage(f"{_cause(fault)}, or {TOO_LONG}", line) from None
                if not self._read_more():
                    raise Damage(_cause(fault), line) from None
            else:
                size, self._at = end - self._at, end
                return value, size

    def _read_more(self) -> bool:
        self._lines_dropped = self.line() - 1
        more = self._rest.read(max(CHUNK_CHARACTERS, len(self._buffer) - self._at))
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
