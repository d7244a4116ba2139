"""The context that a format's reader is given, and the records that it yields."""

import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources import streams
from mvlib.sources.columns import Columns
from mvlib.sources.listing import InputFile
from mvlib.sources.read_stats import ABANDONED, DAMAGED, ReadStats, count_skips
from mvlib.storage import StoreError

ENCODING_SAMPLE_BYTES = 2**23
PIECE_CHARACTERS, BLOCK_CHARACTERS = 2**16, 2**22
HEADING_LINES = 3

Item = TypeVar("Item")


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

    @property
    def names(self) -> list[str]:
        return list(self.cells)


class RowBatch(NamedTuple):
    """A batch of records, from a format that is parsed without a Python loop over rows."""

    positions: np.ndarray
    cells: pa.RecordBatch

    @property
    def names(self) -> list[str]:
        return self.cells.schema.names


class Damage(Exception):
    """A fault after which the rest of a file cannot be trusted."""

    def __init__(self, cause: str, position: int | None = None) -> None:
        super().__init__(cause)
        self.position = position


@dataclass
class ReadContext:
    """The state of reading one part, with helpers that decode it and report its faults."""

    part: Part
    settings: InputSettings
    columns: Columns = field(default_factory=Columns)
    stats: ReadStats = field(default_factory=ReadStats)
    unit: str = "line"  # what positions count

    def __post_init__(self) -> None:
        self.label = self.file.label  # the stem of made-up ids; a workbook has one for each sheet

    @property
    def file(self) -> InputFile:
        return self.part.file

    def bytes(self) -> AbstractContextManager[io.BufferedReader]:
        return streams.open_bytes(self.file.location, self.part.start, self.part.stop)

    @cached_property
    def encoding(self) -> str:
        named = self.settings.encoding
        return named or streams.encoding_of(
            streams.read_head(self.file.location, ENCODING_SAMPLE_BYTES)
        )

    @contextmanager
    def text(self) -> Iterator[io.TextIOBase]:
        """Open the part as text with universal newlines. Check each record with `is_decoded`."""
        self.stats.encodings.setdefault(self.encoding, str(self.file))
        with self.bytes() as stream:
            yield streams.decoded(stream, self.encoding)

    def is_decoded(self, record: str, first_line: int) -> bool:
        """Return whether a record's bytes fitted the encoding, and report it as damaged if not."""
        if fault := streams.fault_in(record, first_line):
            self.damaged(*fault)
        return not fault

    def check_decoded(self, text: str, first_line: int) -> None:
        """Give up on the file unless all of this text's bytes fitted the encoding."""
        if fault := streams.fault_in(text, first_line):
            line, cause = fault
            raise Damage(cause, line)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield (line number, line with its newline)."""
        with self.text() as text:
            lines = iter(lambda: text.readline(streams.MAX_RECORD_CHARACTERS), "")
            for number, line in enumerate(lines, self.part.first_line):
                if len(line) == streams.MAX_RECORD_CHARACTERS:
                    raise Damage(streams.TOO_LONG, number)
                yield (
                    number,
                    line.lstrip(streams.BYTE_ORDER_MARK),
                )  # joined files have one in each piece

    def line_blocks(self) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """Yield (line numbers, trimmed lines) in blocks, leaving out blank lines."""
        first = self.part.first_line
        with self.text() as text:
            pieces = _whole_lines(text)
            # The first block is small, since a look at the first records reads no other.
            blocks = itertools.chain(
                itertools.islice(pieces, 1), map("".join, batched(pieces, len))
            )
            try:
                for block in blocks:
                    lines = pc.split_pattern(self._as_arrow(block, first), "\n").flatten()
                    lines = pc.utf8_trim_whitespace(pc.utf8_ltrim(lines, streams.BYTE_ORDER_MARK))
                    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
                    yield first + filled, lines.take(filled)
                    first += len(lines) - 1
            except Damage as fault:
                raise Damage(str(fault), first) from None

    def _as_arrow(self, block: str, first_line: int) -> pa.Array:
        """Return the block as one string, with the lines that did not fit the encoding blank."""
        try:
            return pa.array([block], pa.large_string())
        except UnicodeEncodeError:
            numbered = enumerate(block.split("\n"), first_line)
            lines = (line if self.is_decoded(line, number) else "" for number, line in numbered)
            return pa.array(["\n".join(lines)], pa.large_string())

    def first_lines(self, n_lines: int) -> list[str]:
        """Return the first non-blank lines. Faults are left for the real reading to report."""
        try:
            lines = filter(None, (line.strip() for _, line in self.lines()))
            return list(itertools.islice(lines, n_lines))
        except (Damage, UnicodeError):
            pass
        except streams.FILE_FAULTS as fault:
            if not streams.is_damage(fault):
                raise
        return []

    def fields(self, patterns: Sequence[str], form: str, heading: str) -> Iterator[pa.RecordBatch]:
        """Yield the named groups of the first pattern that each line matches, then its number.

        Any other line is damaged, unless it is at the top and matches `heading`.
        """
        with self.guarded():
            for numbers, lines in self.line_blocks():
                fields = pc.extract_regex(lines, patterns[0])
                for pattern in patterns[1:] if fields.null_count else []:
                    others = pc.if_else(fields.is_null(), lines, None)
                    fields = pc.coalesce(fields, pc.extract_regex(others, pattern))
                fits = np.asarray(fields.is_valid())
                for row in np.flatnonzero(~fits).tolist():
                    number, line = int(numbers[row]), str(lines[row])
                    if number > HEADING_LINES or not re.fullmatch(heading, line):
                        self.damaged(number, f"{line[:60]!r} is not {form}")
                batch = pa.RecordBatch.from_struct_array(fields.filter(fits))
                yield batch.append_column("line", pa.array(numbers[fits]))

    def describe_lack(self, names: Sequence[str]) -> str | None:
        return self.columns.describe_lack([*names, *self.file.partition])

    def check_columns(self, names: Sequence[str]) -> None:
        """Raise if a column is missing: a user error for a named file, `Damage` for a stray one."""
        if complaint := self.describe_lack(names):
            if self.file.named:
                raise MvlibError(f"{self.file} {complaint}")
            raise Damage(f"it {complaint}")

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Report in users' terms any fault that ends the reading, and any change to the file."""
        try:
            yield
        except Damage as fault:
            self.damaged(fault.position, str(fault), ABANDONED)
        except UnicodeError as fault:
            self.damaged(None, f"{fault}; --encoding names another encoding", ABANDONED)
        except StoreError:
            raise
        except streams.FILE_FAULTS as fault:
            cause = str(fault).partition("\n")[0]
            if not streams.is_damage(fault):
                raise StoreError(f"Cannot read {self.file}: {cause}") from None
            self.damaged(None, cause, ABANDONED)
        self.file.check_unchanged()

    def note_multirecord(self, kind: str, n_bytes: int) -> None:
        """Note that a file read as one page looks like many records, unless --format is set."""
        if self.columns.roles and not self.settings.format:
            self.stats.note_multirecord(kind, n_bytes, str(self.file))

    def pass_over(self, reason: str, n_records: int = 1) -> None:
        """Count records that were never meant to be pages."""
        self.stats.records += n_records
        self.stats.set_aside[reason] += n_records

    def reject(self, position: int | None, reason: str, detail: str = "") -> None:
        """Count and list a record that cannot be used, though its file is sound."""
        self.stats.records += 1
        self.stats.reject(str(self.file), position, reason, detail)

    def damaged(self, position: int | None, cause: str, reason: str = DAMAGED) -> None:
        """Stop the run, or skip the record if the user allows that many skips."""
        allowed = self.settings.skip_bad
        if count_skips(self.stats.set_aside) >= allowed:
            self.file.check_unchanged()
            place = f"{self.file}, {self.unit} {position}" if position else self.file
            lost = "the rest of the file" if reason == ABANDONED else "it"
            flag = f"--skip-bad above {allowed}" if allowed else "--skip-bad N"
            raise MvlibError(
                f"Cannot read {place}: {cause.rstrip('.')}. Mend it, or skip {lost} with {flag}."
            )
        self.reject(position, reason, cause)


def batched(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yield lists of about BLOCK_CHARACTERS. On a fault, yield the items before it, then raise."""
    batch: list[Item] = []
    size = 0
    try:
        for item in items:
            batch.append(item)
            size += size_of(item)
            if size >= BLOCK_CHARACTERS:
                yield batch
                batch, size = [], 0
    except Exception:
        yield from filter(None, [batch])
        raise
    yield from filter(None, [batch])


def _whole_lines(text: io.TextIOBase) -> Iterator[str]:
    while piece := text.read(PIECE_CHARACTERS):
        rest = text.readline(streams.MAX_RECORD_CHARACTERS)
        if len(rest) == streams.MAX_RECORD_CHARACTERS:
            yield piece[: piece.rfind("\n") + 1]
            raise Damage(streams.TOO_LONG)
        yield piece + rest
