"""Plain text: a page per file, or per line."""

import re
from collections.abc import Iterator

import pyarrow as pa

from mvlib.corpus.bundles import kind_of_bundle
from mvlib.corpus.formats import csv
from mvlib.corpus.reading import (
    BYTE_ORDER_MARK,
    MAX_RECORD_CHARACTERS,
    TOO_LONG,
    Batch,
    Damage,
    Reading,
    Row,
)
from mvlib.corpus.records import DOCUMENT

ROW = re.compile(r'\n*("|.*\t)')  # several cells, or a quoted one that may span lines


def read(reading: Reading) -> Iterator[Row | Batch]:
    if reading.settings.lines:
        yield from _read_lines(reading)
        return
    with reading.text() as stream:
        text = stream.read(MAX_RECORD_CHARACTERS)
    text_length, text = len(text), text.lstrip(BYTE_ORDER_MARK)
    if _is_table(text, reading):
        yield from csv.read(reading)
    elif text_length < MAX_RECORD_CHARACTERS:
        if reading.is_decoded(text, 1):
            if kind := kind_of_bundle(text := text.strip()):
                reading.note_bundle(kind, len(text.encode()))
            yield Row(None, {DOCUMENT: text}, len(text))
    elif not reading.columns.roles:  # only words are wanted, and no bigram spans two lines
        yield from _read_lines(reading)
    else:
        raise Damage(f"{TOO_LONG}; --lines would make a page of each line")


def _read_lines(reading: Reading) -> Iterator[Batch]:
    for numbers, lines in reading.line_blocks():
        yield Batch(numbers, pa.record_batch({DOCUMENT: lines}))


def _is_table(text: str, reading: Reading) -> bool:
    """Spreadsheets save tab-separated tables as .txt, and a file of tags is always a table."""
    first_line, _, rest = text.partition("\n")
    names = [name.strip('"') for name in first_line.strip().split("\t")]
    is_header = len(names) > 1 and not reading.columns.lacking(names) and bool(ROW.match(rest))
    return not reading.columns.text or (is_header and not reading.settings.format)
