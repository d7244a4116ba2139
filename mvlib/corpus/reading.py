"""What a format's reader is given, and what it gives back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from mvlib.corpus.columns import Columns
from mvlib.corpus.files import InputFile
from mvlib.corpus.ledger import DAMAGED, Ledger
from mvlib.corpus.streams import encoding_of, open_bytes
from mvlib.errors import MvlibError
from mvlib.settings.corpus import InputSettings

# A line, a JSON value or a plain text page: far above any real one, far below a task's memory.
MAX_RECORD_CHARACTERS = 2**26
ENCODING_SAMPLE_BYTES = 2**20


class Part(NamedTuple):
    """A whole file, or the records in one byte range of it."""

    file: InputFile
    start: int = 0
    stop: int | None = None
    first_line: int = 1


class Row(NamedTuple):
    """One record. Its position counts from 1, and is None if it is the whole file."""

    position: int | None
    cells: dict[str, Any]
    size: int


class DamagedFile(Exception):
    """A fault after which the rest of a file cannot be trusted."""

    def __init__(self, cause: str, position: int | None = None) -> None:
        super().__init__(cause)
        self.position = position


@dataclass
class Reading:
    """One part being read."""

    part: Part
    settings: InputSettings
    columns: Columns
    ledger: Ledger
    unit: str = "line"  # what positions count

    @property
    def file(self) -> InputFile:
        return self.part.file

    @contextmanager
    def bytes(self) -> Iterator[io.BufferedReader]:
        with open_bytes(self.file.location, self.part.start, self.part.stop) as stream:
            yield stream

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """The decoded part, with every kind of line end read as a newline."""
        encoding = self.settings.encoding
        if not encoding:
            with open_bytes(self.file.location) as stream:
                encoding = encoding_of(stream.read(ENCODING_SAMPLE_BYTES))
        with self.bytes() as stream:
            yield io.TextIOWrapper(stream, encoding)

    def lines(self) -> Iterator[tuple[int, str]]:
        """(number, line with its newline)."""
        with self.text() as text:
            lines = iter(lambda: text.readline(MAX_RECORD_CHARACTERS), "")
            for number, line in enumerate(lines, self.part.first_line):
                if len(line) == MAX_RECORD_CHARACTERS:
                    raise DamagedFile(f"it is over {len(line):,} characters long", number)
                yield number, line.lstrip("\ufeff")  # joined files have a mark in each piece

    def pass_over(self, reason: str) -> None:
        """Count a record that was never meant to be a page."""
        self.ledger.records += 1
        self.ledger.set_aside[reason] += 1

    def reject(self, position: int | None, reason: str, detail: str = "") -> None:
        """Count and list a record that cannot be used, though its file is sound."""
        self.ledger.records += 1
        self.ledger.reject(str(self.file), position, reason, detail)

    def damaged(self, position: int | None, cause: str) -> None:
        """Stop the run, or skip the record if the user allows that many skips."""
        allowed = self.settings.skip_bad
        if self.ledger.set_aside[DAMAGED] >= allowed:
            place = f"{self.file}, {self.unit} {position}" if position else self.file
            skip = f"raise --skip-bad above {allowed}" if allowed else "skip it with --skip-bad N"
            raise MvlibError(f"Cannot read {place}: {cause.rstrip('.')}. Mend it, or {skip}.")
        self.reject(position, DAMAGED, cause)
