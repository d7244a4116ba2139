"""JSON Lines, JSON arrays of any size, and the single objects in which tools wrap a table."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from mvlib.sources.columns import BODY, FULL_TEXT, Columns, Names, canonical
from mvlib.sources.formats import bookmarks
from mvlib.sources.formats.context import Damage, ReadContext, Row, RowBatch
from mvlib.sources.multirecord import MIN_RECORDS, RECORDS
from mvlib.sources.records import DOCUMENT
from mvlib.sources.streams import BYTE_ORDER_MARK, MAX_RECORD_CHARACTERS, TOO_LONG
from mvlib.utils.arrow import string_buffers

CHUNK_CHARACTERS = 2**20
# Keys may differ between records, so this many are searched for the needed ones.
RECORDS_SEARCHED = 1000
LINES_PER_SAMPLED = 32
# Arrow makes a column of every key, so objects that are keyed by words or ids are left to Python.
MAX_SCHEMA_CHARACTERS = 4000
# An object that fills a line with more below, or two lines in a row that each open one.
JSON_LINES = re.compile(r"^\{.*(\} *\n\s*\S|\n+\{)", re.MULTILINE)
NESTED = re.compile(r"\s*(\[|\{(.*[\[{])? *\n)")  # the first line opens a longer value
NOT_BLANK = re.compile(rf"[^\s{BYTE_ORDER_MARK}]")
DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN is no value

Value = tuple[int, int, Any, int]  # position, line, value, size


def read(context: ReadContext) -> Iterator[Row | RowBatch]:
    records = _records(context)
    first: list[Row | RowBatch] = []
    names = dict.fromkeys(context.file.partition)
    for record in itertools.islice(records, 0 if context.part.start else RECORDS_SEARCHED):
        first.append(record)
        names |= dict.fromkeys(record.names)
        if DOCUMENT in names or not context.columns.lacking(names, every_named=False):
            break
    else:
        if first:
            context.check_columns(list(names))
    yield from first
    yield from records


def _records(context: ReadContext) -> Iterator[Row | RowBatch]:
    with context.text() as text:
        head = text.read(CHUNK_CHARACTERS).lstrip(BYTE_ORDER_MARK)
        if not context.part.stop and (NESTED.match(head) or not JSON_LINES.search(head)):
            yield from _rows(_values(_Scanner(head, text), context), context)
            return
    for block, (numbers, lines) in enumerate(context.line_blocks()):
        # Small files are cheaper as rows, which share a batch.
        if block and (cells := _uniform_records(lines, context)):
            yield RowBatch(numbers, cells)
        else:
            yield from _rows(_lines(numbers, lines, context), context)


def _rows(values: Iterator[Value], context: ReadContext) -> Iterator[Row]:
    for position, line, value, size in values:
        if isinstance(value, bookmarks.Bookmark):
            if cells := value.cells(context):
                yield Row(position, cells, size)
        elif isinstance(value, dict):
            if not (bookmark := bookmarks.of_record(value)):
                yield Row(position, value, size)
            elif cells := bookmark.cells(context):
                yield Row(position, value | cells, size)
        elif isinstance(value, str):
            yield Row(position, {DOCUMENT: value}, size)
        else:
            context.damaged(line, f"{json.dumps(value)[:40]} is not a JSON object")


def _lines(numbers: np.ndarray, lines: pa.Array, context: ReadContext) -> Iterator[Value]:
    for number, line in zip(numbers.tolist(), lines.to_pylist(), strict=True):
        try:
            yield number, number, DECODER.decode(line), len(line)
        except (ValueError, RecursionError) as fault:
            context.damaged(number, _cause(fault))


def _uniform_records(lines: pa.Array, context: ReadContext) -> pa.RecordBatch | None:
    """Parse the wanted columns with Arrow, if all lines have the keys and types of a sample.

    Left to guess types, Arrow would turn ids into dates and round long numbers.
    """
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        return None
    with suppress(ValueError, RecursionError, pa.ArrowException):
        sample = list(map(DECODER.decode, lines[::LINES_PER_SAMPLED].to_pylist()))
        schema = pa.schema(pa.infer_type(sample))
        if any(map(bookmarks.of_record, sample)) or not _suits_arrow(schema, context):
            return None
        data, offsets = string_buffers(lines)  # objects need no newline between them
        source = pa.py_buffer(data[offsets[0] : offsets[-1]])
        table = arrow_json.read_json(
            pa.BufferReader(source),
            arrow_json.ReadOptions(use_threads=False, block_size=source.size + 1),
            arrow_json.ParseOptions(schema, True, unexpected_field_behavior="error"),
        ).select(list(filter(context.columns.wants, schema.names)))
        table.validate(full=True)  # JSON can hold half of a surrogate pair
        if len(table) == len(lines):
            return table.combine_chunks().to_batches()[0]
    return None


def _suits_arrow(schema: pa.Schema, context: ReadContext) -> bool:
    """Return whether Arrow would read such records as `_rows` does, and in bounded memory."""
    names = set(schema.names)
    wanted = (str(field.type) for field in schema if context.columns.wants(field.name))
    return not (
        sum(len(str(field)) for field in schema) > MAX_SCHEMA_CHARACTERS
        or any("double" in kind for kind in wanted)  # Arrow takes NaN for a value
        or names & context.file.partition.keys()
        or context.columns.lacking(names, every_named=False)
    )


def _values(scanner: "_Scanner", context: ReadContext) -> Iterator[Value]:
    """Yield the items of arrays, and any values that follow each other, numbered from 1."""
    numbers = itertools.count(1)
    is_first = True
    while scanner.peek():
        if scanner.skip("["):
            while not scanner.skip("]"):
                number, (line, value, source) = next(numbers), scanner.value()
                if context.is_decoded(source, line):
                    yield number, line, value, len(source)
                if not scanner.skip(",") and scanner.peek() not in ("]", ""):
                    raise Damage("a comma or ] should follow the record", scanner.line)
        else:
            line, value, source = scanner.value()
            if is_first and not scanner.peek() and isinstance(value, dict):  # the whole file
                context.check_decoded(source, line)
                records = _unwrap(value, context.columns)
                if records == [value] and _hides_records(value):
                    context.note_multirecord(RECORDS, len(source))
                for record in records:
                    yield next(numbers), line, record, len(source) // len(records)
            else:
                number = next(numbers)
                if context.is_decoded(source, line):
                    yield number, line, value, len(source)
        is_first = False


def _unwrap(whole: dict[str, Any], columns: Columns) -> list[Any]:
    """Return the records of a file that is one object: an API response, a DataFrame or a page."""
    values = list(whole.values())
    if (tree := bookmarks.of_tree(whole)) is not None:
        return tree
    if _is_list_of(str | int, whole.get("columns")) and _is_list_of(list, whole.get("data")):
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in whole["data"]]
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


def _is_list_of(kind: Any, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _wrapped_records(outer: dict[str, Any], columns: Columns) -> Iterator[Any]:
    """Yield the records with text in nested lists. A wrapper may have a title or message."""
    if _has_text(outer, FULL_TEXT):
        return  # a page, with its comments or sections
    for name, value in outer.items():
        if isinstance(value, dict) and columns.lacking(value, every_named=False):
            yield from _wrapped_records(value, columns)
        elif isinstance(value, list) and not columns.has_role(name):
            first = (item for item in value[:RECORDS_SEARCHED] if isinstance(item, dict))
            if any(bookmarks.of_record(i) or not columns.lacking(i, False) for i in first):
                yield from value


def _has_text(record: dict[str, Any], names: Names) -> bool:
    return any(canonical(name) in names and isinstance(record[name], str) for name in record)


def _hides_records(whole: dict[str, Any]) -> bool:
    """Return whether an object without a body has many texts nested in it."""

    def count(value: Any) -> int:
        if isinstance(value, dict):
            return (not Columns().lacking(value)) + count(list(value.values()))
        return sum(map(count, value)) if isinstance(value, list) else 0

    return not _has_text(whole, BODY) and count(whole) > MIN_RECORDS


def _cause(fault: Exception) -> str:
    if isinstance(fault, json.JSONDecodeError):
        near = fault.doc[max(fault.pos - 20, 0) : fault.pos + 20].strip()
        return f"it is not valid JSON near {near!r} ({fault.msg.removesuffix(' at')})"
    return "it is nested too deeply" if isinstance(fault, RecursionError) else str(fault)


class _Scanner:
    """A parser that takes one JSON value at a time from a stream."""

    def __init__(self, head: str, rest: io.TextIOBase) -> None:
        self._buffer, self._rest = head, rest
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """Return the next character that is not white space, or "" at the end."""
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
        """Parse the next value, and return (its line, the value, its source text)."""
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
