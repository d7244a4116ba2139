"""Short names for "the same as before"."""

import hashlib
import json
from typing import Any

import pyarrow as pa

from mvlib.engine import Shards

N_DIGITS = 24


def fingerprint(*parts: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:N_DIGITS]


def column_fingerprints(tables: Shards[pa.Table]) -> dict[str, str]:
    """Of each column's values and their order. One pass."""
    names = tables.collect(lambda table: table.column_names)[0]
    sums = tables.numbered().sum(_digests)
    return {name: fingerprint(total) for name, total in zip(names, sums, strict=True)}


def _digests(numbered: tuple[int, pa.Table]) -> tuple[int, ...]:
    number, table = numbered
    columns = (pa.record_batch([cells.combine_chunks()], ["cells"]) for cells in table.columns)
    return tuple(
        (number + 1) * int.from_bytes(hashlib.sha256(column.serialize()).digest())
        for column in columns
    )
