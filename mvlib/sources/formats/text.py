"""Plain text: a page per file, or per line."""

import re
from collections.abc import Iterator

import pyarrow as pa

from mvlib.sources.formats import csv
from mvlib.sources.formats.context import Damage, ReadContext, Row, RowBatch
from mvlib.sources.multirecord import multirecord_kind
from mvlib.sources.records import DOCUMENT
from mvlib.sources.streams import BYTE_ORDER_MARK, MAX_RECORD_CHARACTERS, TOO_LONG

ROW = re.compile(r'\n*("|.*\t)')  # several cells, or a quoted one that may span lines


def read(context: ReadContext) -> Iterator[Row | RowBatch]:
    if context.settings.lines:
        yield from _read_lines(context)
        return
    with context.text() as stream:
        text = stream.read(MAX_RECORD_CHARACTERS)
    text_length, text = len(text), text.lstrip(BYTE_ORDER_MARK)
    if _is_table(text, context):
        yield from csv.read(context)
    elif text_length < MAX_RECORD_CHARACTERS:
        if context.is_decoded(text, 1):
            if kind := multirecord_kind(text := text.strip()):
                context.note_multirecord(kind, len(text.encode()))
            yield Row(None, {DOCUMENT: text}, len(text))
    elif not context.columns.roles:  # only words are wanted, and no bigram spans two lines
        yield from _read_lines(context)
    else:
        raise Damage(f"{TOO_LONG}; --lines would make a page of each line")


def _read_lines(context: ReadContext) -> Iterator[RowBatch]:
    for numbers, lines in context.line_blocks():
        yield RowBatch(numbers, pa.record_batch({DOCUMENT: lines}))


def _is_table(text: str, context: ReadContext) -> bool:
    """Detect a tab-separated table saved as .txt. A file of tags is always a table."""
    first_line, _, rest = text.partition("\n")
    names = [name.strip('"') for name in first_line.strip().split("\t")]
    is_header = len(names) > 1 and not context.columns.lacking(names) and bool(ROW.match(rest))
    return not context.columns.text or (is_header and not context.settings.format)
