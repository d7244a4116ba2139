"""Statistics of what was read. They travel with the data, so a retried task counts once."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa

from mvlib.sources.cells import common_type
from mvlib.sources.tag_cells import TagStats

# Reasons for which text is lost. Such records are listed as well as counted, and warned of.
DAMAGED = "damaged"
ABANDONED = "damaged, and the rest of the file not read"
OVERSIZED = "oversized page"
UNDECODABLE = "undecodable body"
OTHER_TYPE = "file of another type"
CONFLICT = "repeated id, other text"
ABOVE_HEADER = "row above the header"
OTHER_SHEET = "hidden sheet, or one without the needed columns"
LOSSES = (
    *(DAMAGED, ABANDONED, OVERSIZED, UNDECODABLE),
    *(OTHER_TYPE, OTHER_SHEET, CONFLICT, ABOVE_HEADER),
)
# Reasons that lose nothing. The summary counts them, since users may expect more pages.
COPY = "repeated id, same text"
EARLIER = "repeated id, earlier capture"
FURTHER_HEADER = "further header row"
CACHED = "data set's cache file"
HARMLESS_REASONS = COPY, EARLIER, FURTHER_HEADER, CACHED
STATS_KEY = b"account"  # in the schema metadata of stored tables; see `ReadStats.to_json`


def count_skips(set_aside: Mapping[str, int]) -> int:
    """Count the records and files that --skip-bad limits."""
    return set_aside.get(DAMAGED, 0) + set_aside.get(ABANDONED, 0)


class Rejection(NamedTuple):
    source: str
    position: int | None  # line, row or record, from 1; None for a whole file
    reason: str


def rejection_table(rejections: list[Rejection]) -> pa.Table:
    schema = pa.schema({"source": pa.string(), "position": pa.int64(), "reason": pa.string()})
    return pa.Table.from_pylist([rejection._asdict() for rejection in rejections], schema)


@dataclass
class ReadStats:
    """Read statistics. Each record becomes a page, or is counted in `set_aside` by reason."""

    records: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejection] = field(default_factory=list)
    column_types: dict[str, pa.DataType] = field(default_factory=dict)  # of columns asked for
    columns_used: set[tuple[str, str]] = field(default_factory=set)  # (role, column)
    tag_stats: TagStats = field(default_factory=TagStats)
    encodings: dict[str, str] = field(default_factory=dict)  # each with its first file
    # Files that look like many records, by kind: (their bytes, the first of their names).
    multirecord: dict[str, tuple[int, str]] = field(default_factory=dict)
    n_renamed: int = 0  # pages that shared a guessed id with another text

    def __add__(self, other: "ReadStats") -> "ReadStats":
        total = ReadStats()
        total.add(self)
        total.add(other)
        return total

    def add(self, other: "ReadStats") -> None:
        self.records += other.records
        self.set_aside += other.set_aside
        self.rejected += other.rejected
        self.columns_used |= other.columns_used
        self.tag_stats += other.tag_stats
        self.encodings = other.encodings | self.encodings
        self.n_renamed += other.n_renamed
        for kind, files in other.multirecord.items():
            self.note_multirecord(kind, *files)
        for name, kind in other.column_types.items():
            self.note_column(name, kind)

    def to_json(self) -> str:
        types = pa.schema(self.column_types.items()).serialize().hex().decode()
        stored = vars(self) | {"column_types": types, "tag_stats": vars(self.tag_stats)}
        return json.dumps(stored, default=sorted)

    @classmethod
    def from_json(cls, text: str | bytes) -> "ReadStats":
        stored = json.loads(text)
        types = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(stored["column_types"])))
        return cls(
            stored["records"],
            Counter(stored["set_aside"]),
            list(map(Rejection._make, stored["rejected"])),
            dict(zip(types.names, types.types, strict=True)),
            set(map(tuple, stored["columns_used"])),
            TagStats(**{name: Counter(counts) for name, counts in stored["tag_stats"].items()}),
            stored["encodings"],
            {kind: tuple(files) for kind, files in stored["multirecord"].items()},
        )

    def totals(self) -> "ReadStats":
        """Return a copy without the list of rejections, which grows with the input."""
        return replace(self, rejected=[])

    def note_column(self, name: str, kind: pa.DataType) -> None:
        self.column_types[name] = common_type([self.column_types.get(name, kind), kind])

    def note_multirecord(self, kind: str, n_bytes: int, name: str) -> None:
        total, first = self.multirecord.get(kind, (0, name))
        self.multirecord[kind] = total + n_bytes, min(first, name)

    def reject(self, source: str, position: int | None, reason: str, detail: str = "") -> None:
        """Count a record under `reason`, and list it."""
        self.set_aside[reason] += 1
        explained = f"{reason}: {detail}" if detail else reason
        self.rejected.append(Rejection(source, position, explained))
