"""Plain text: a page per file, or per line."""

from collections.abc import Iterator

from mvlib.corpus.reading import MAX_RECORD_CHARACTERS, DamagedFile, Reading, Row
from mvlib.corpus.records import DOCUMENT


def read(reading: Reading) -> Iterator[Row]:
    if reading.settings.lines:
        for number, line in reading.lines():
            if text := line.strip():
                yield Row(number, {DOCUMENT: text}, len(text))
        return
    with reading.text() as stream:
        text = stream.read(MAX_RECORD_CHARACTERS)
    if len(text) == MAX_RECORD_CHARACTERS:
        raise DamagedFile("it is too long for one page; --lines makes a page of each line")
    yield Row(None, {DOCUMENT: text.lstrip("\ufeff").strip()}, len(text))
