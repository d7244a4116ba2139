"""What a format's reader is given, and what it gives back."""

import io
import itertools
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus.columns import Columns
from mvlib.corpus.files import InputFile
from mvlib.corpus.ledger import DAMAGED, Ledger
from mvlib.corpus.streams import FILE_FAULTS, encoding_of, open_bytes, read_head
from mvlib.errors import MvlibError
from mvlib.settings.corpus import InputSettings

# A line, a JSON value or a plain text page: far above any real one, far below a task's memory.
MAX_RECORD_CHARACTERS = 2**26
TOO_LONG = f"it is over {MAX_RECORD_CHARACTERS:,} characters long"
ENCODING_SAMPLE_BYTES = 2**23
BLOCK_CHARACTERS = 2**23
HEADING_LINES = 3
BYTE_ORDER_MARK = "\ufeff"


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
    size: int  # about, in bytes


class Batch(NamedTuple):
    """Many records, from a format that needs no Python for each."""

    positions: np.ndarray
    cells: pa.RecordBatch


class Damage(Exception):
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

    def bytes(self) -> AbstractContextManager[io.BufferedReader]:
        return open_bytes(self.file.location, self.part.start, self.part.stop)

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """The decoded part, with every kind of line end read as a newline."""
        encoding = self.settings.encoding or encoding_of(
            read_head(self.file.location, ENCODING_SAMPLE_BYTES)
        )
        if not self.settings.encoding and not encoding.lower().startswith("utf"):
            self.ledger.guessed_encodings.setdefault(encoding, str(self.file))
        with self.bytes() as stream:
            yield io.TextIOWrapper(stream, encoding)

    def lines(self) -> Iterator[tuple[int, str]]:
        """(number, line with its newline)."""
        with self.text() as text:
            lines = iter(lambda: text.readline(MAX_RECORD_CHARACTERS), "")
            for number, line in enumerate(lines, self.part.first_line):
                if len(line) == MAX_RECORD_CHARACTERS:
                    raise Damage(TOO_LONG, number)
                yield number, line.lstrip(BYTE_ORDER_MARK)  # joined files have one in each piece

    def line_blocks(self) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """(numbers, trimmed lines) of the lines that are not blank, many at a time."""
        first = self.part.first_line
        with self.text() as text:
            while block := text.read(BLOCK_CHARACTERS):
                rest = text.readline(MAX_RECORD_CHARACTERS)
                if len(rest) == MAX_RECORD_CHARACTERS:
                    raise Damage(TOO_LONG, first + block.count("\n"))
                block = (block + rest).replace(BYTE_ORDER_MARK, "")
                lines = pc.split_pattern(pa.array([block], pa.large_string()), "\n").flatten()
                lines = pc.utf8_trim_whitespace(lines)
                filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
                yield first + filled, lines.take(filled)
                first += len(lines) - 1

    def first_lines(self, n_lines: int) -> list[str]:
        """For telling what a file is. Its faults are left for the real reading to report."""
        with suppress(Damage, UnicodeError, *FILE_FAULTS):
            lines = filter(None, (line.strip() for _, line in self.lines()))
            return list(itertools.islice(lines, n_lines))
        return []

    def fields(self, pattern: str, form: str, heading: str) -> Iterator[pa.RecordBatch]:
        """The named groups of `pattern` in each line, and last the line's number.

        Any other line is damaged, unless it is at the top and matches `heading`.
        """
        with self.guarded():
            for numbers, lines in self.line_blocks():
                fields = pc.extract_regex(lines, pattern)
                fits = fields.is_valid().to_numpy(zero_copy_only=False)
                for row in np.flatnonzero(~fits).tolist():
                    number, line = int(numbers[row]), str(lines[row])
                    if number > HEADING_LINES or not re.fullmatch(heading, line):
                        self.damaged(number, f"{line[:60]!r} is not {form}")
                batch = pa.RecordBatch.from_struct_array(fields.filter(fits))
                yield batch.append_column("line", pa.array(numbers[fits]))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Put any fault of the file in users' terms."""
        try:
            yield
        except Damage as fault:
            self.damaged(fault.position, str(fault))
        except UnicodeDecodeError as fault:
            near = fault.object[max(fault.start - 30, 0) : fault.end + 10]
            cause = f"it is not {fault.encoding} near {near!r}; name its encoding with --encoding"
            self.damaged(None, cause)
        except FILE_FAULTS as fault:
            self.damaged(None, str(fault).splitlines()[0])

    def pass_over(self, reason: str, n_records: int = 1) -> None:
        """Count records that were never meant to be pages."""
        self.ledger.records += n_records
        self.ledger.set_aside[reason] += n_records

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
