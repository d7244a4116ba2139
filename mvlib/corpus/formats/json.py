"""JSON Lines, JSON arrays of any size, and the single objects in which tools wrap a table."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from mvlib.corpus.columns import FULL_TEXT, Columns, canonical
from mvlib.corpus.decoding import fault_in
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
# An object that fills a line with more below, or two lines in a row that each open one.
JSON_LINES = re.compile(r"^\{.*(\} *\n\s*\S|\n+\{)", re.MULTILINE)
NESTED = re.compile(r"\s*(\[|\{(.*[\[{])? *\n)")  # the first line opens a longer value
NOT_BLANK = re.compile(rf"[^\s{BYTE_ORDER_MARK}]")
DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN is no value

Value = tuple[int, int, Any, int]  # position, line, value, size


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
            reading.check_columns(list(names))
    yield from first
    yield from rows


def _rows(reading: Reading) -> Iterator[Row]:
    with reading.text() as text:
        head = text.read(CHUNK_CHARACTERS).lstrip(BYTE_ORDER_MARK)
        if reading.part.stop or (JSON_LINES.search(head) and not NESTED.match(head)):
            values = _lines(reading)
        else:
            values = _values(_Scanner(head, text), reading)
        for position, line, value, size in values:
            if isinstance(value, dict):
                is_pinboard = "href" in value and "extended" in value
                yield Row(position, bookmarks.pin(value, reading) if is_pinboard else value, size)
            elif isinstance(value, str):
                yield Row(position, {DOCUMENT: value}, size)
            else:
                reading.damaged(line, f"{json.dumps(value)[:40]} is not a JSON object")


def _lines(reading: Reading) -> Iterator[Value]:
    for number, line in reading.lines():
        if line and not line.isspace() and reading.is_decoded(line, number):
            try:
                yield number, number, DECODER.decode(line), len(line)
            except (ValueError, RecursionError) as fault:
                reading.damaged(number, _cause(fault))


def _values(scanner: "_Scanner", reading: Reading) -> Iterator[Value]:
    """The items of arrays, and any values that follow each other, numbered from 1."""
    numbers = itertools.count(1)
    is_first = True
    while scanner.peek():
        if scanner.skip("["):
            while not scanner.skip("]"):
                number, (line, value, source) = next(numbers), scanner.value()
                if reading.is_decoded(source, line):
                    yield number, line, value, len(source)
                if not scanner.skip(",") and scanner.peek() not in ("]", ""):
                    raise Damage("a comma or ] should follow the record", scanner.line)
        else:
            line, value, source = scanner.value()
            if is_first and not scanner.peek() and isinstance(value, dict):  # the whole file
                if fault := fault_in(source, line):
                    raise Damage(fault.cause, fault.line)
                records = _unwrap(value, reading.columns)
                for record in records:
                    yield next(numbers), line, record, len(source) // len(records)
            else:
                number = next(numbers)
                if reading.is_decoded(source, line):
                    yield number, line, value, len(source)
        is_first = False


def _unwrap(whole: dict[str, Any], columns: Columns) -> list[Any]:
    """The records of a file that is one object: an API's answer, a DataFrame, or one page."""
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    if records := list(_wrapped_records(whole, columns)):
        return records
    is_page = not columns.lacking(whole, every_named=False)
    if values and all(isinstance(value, dict) for value in values):
        if not is_page:  # {id: record}
            return [{"id": key} | record for key, record in whole.items()]
        keys = {key: None for column in values for key in column}  # {column: {row: cell}}
        return [{name: column.get(key) for name, column in whole.items()} for key in keys]
    if is_page and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    return [whole]


def _wrapped_records(outer: dict[str, Any], columns: Columns) -> Iterator[Any]:
    """The items of its lists of records with text. A wrapper may have a title or a message."""
    if any(canonical(name) in FULL_TEXT and isinstance(outer[name], str) for name in outer):
        return  # a page, with its comments or sections
    for name, value in outer.items():
        if isinstance(value, dict) and columns.lacking(value, every_named=False):
            yield from _wrapped_records(value, columns)
        elif isinstance(value, list) and not columns.has_role(name):
            first = (item for item in value[:RECORDS_SEARCHED] if isinstance(item, dict))
            if any(not columns.lacking(item, every_named=False) for item in first):
                yield from value


def _cause(fault: Exception) -> str:
    if isinstance(fault, json.JSONDecodeError):
        near = fault.doc[max(fault.pos - 20, 0) : fault.pos + 20].strip()
        return f"it is not valid JSON near {near!r} ({fault.msg.removesuffix(' at')})"
    return "it is nested too deeply" if isinstance(fault, RecursionError) else str(fault)


class _Scanner:
    """Takes one JSON value at a time from a stream."""

    def __init__(self, head: str, rest: io.TextIOBase) -> None:
        self._buffer, self._rest = head, rest
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (found := NOT_BLANK.search(self._buffer, self._at)):
            self._move_to(len(self._buffer))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def skip(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def value(self) -> tuple[int, Any, str]:
        """(line, the next value, its source)."""
        if not self.peek():
            raise Damage("the file ends before its array does", self.line)
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except (ValueError, RecursionError) as fault:
                # Until the value is whole in the buffer, a fault may only mean that it is cut.
                line = self.line + self._buffer.count("\n", self._at, getattr(fault, "pos", 0))
                if len(self._buffer) - self._at >= MAX_RECORD_CHARACTERS:
                    raise Damage(f"{_cause(fault)}, or {TOO_LONG}", line) from None
                if not self._read_more():
                    raise Damage(_cause(fault), line) from None
            else:
                found = self.line, value, self._buffer[self._at : end]
                self._move_to(end)
                return found

    def _move_to(self, at: int) -> None:
        self.line += self._buffer.count("\n", self._at, at)
        self._at = at

    def _read_more(self) -> bool:
        more = self._rest.read(max(CHUNK_CHARACTERS, len(self._buffer) - self._at))
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
