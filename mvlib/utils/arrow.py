"""Helpers for Arrow: type tests, the offsets of list columns, and tables as bytes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def is_string(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def list_lengths(lists: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return the length of each list, with 0 for a null."""
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def list_starts(lists: pa.Array | pa.ChunkedArray, kept: Any = None) -> np.ndarray:
    """Return (n_lists + 1,) offsets into the flattened items, or into those that `kept` marks."""
    starts = np.append(0, np.cumsum(list_lengths(lists)))
    return starts if kept is None else np.append(0, np.cumsum(kept))[starts]


def to_bytes(rows: pa.Table | pa.RecordBatch, compression: str | None = None) -> pa.Buffer:
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    content = pa.BufferOutputStream()
    with pa.ipc.new_stream(content, rows.schema, options=options) as writer:
        writer.write(rows)
    return content.getvalue()


def from_bytes(content: Any) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(content)).read_all()
