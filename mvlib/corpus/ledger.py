"""The account of what was read. It travels with the data, so a retried task counts once."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from mvlib.corpus.cells import common_type

MAX_EXAMPLES = 1000
DAMAGED = "damaged"


class Rejection(NamedTuple):
    source: str
    position: int | None  # line, row or record, from 1; None for a whole file
    reason: str


def rejection_table(rejections: list[Rejection]) -> pa.Table:
    schema = pa.schema({"source": pa.string(), "position": pa.int64(), "reason": pa.string()})
    return pa.Table.from_pylist([rejection._asdict() for rejection in rejections], schema)


@dataclass
class Ledger:
    """Each record read either becomes a page or is counted in `set_aside`, by reason.

    A sum of ledgers keeps only the first rejections, so that the driver can hold it.
    """

    records: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejection] = field(default_factory=list)
    column_types: dict[str, pa.DataType] = field(default_factory=dict)  # of carried columns
    punctuated_tags: bool = False  # whether any cell separated its tags by more than spaces

    def __add__(self, other: "Ledger") -> "Ledger":
        total = Ledger(
            self.records + other.records,
            self.set_aside + other.set_aside,
            (self.rejected + other.rejected)[:MAX_EXAMPLES],
            dict(self.column_types),
            self.punctuated_tags or other.punctuated_tags,
        )
        for name, kind in other.column_types.items():
            total.note_column(name, kind)
        return total

    def note_column(self, name: str, kind: pa.DataType) -> None:
        self.column_types[name] = common_type([self.column_types.get(name, kind), kind])

    def reject(self, source: str, position: int | None, reason: str, detail: str = "") -> None:
        """Count a record under `reason`, and list it."""
        self.set_aside[reason] += 1
        self.rejected.append(
            Rejection(source, position, f"{reason}: {detail}" if detail else reason)
        )
