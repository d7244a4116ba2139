"""Arrow's types, lists, strings and bytes, in the forms that NumPy and compiled loops need."""

from collections.abc import Callable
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


def one_chunk(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as a plain array, without a copy if they are in one piece."""
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def string_buffers(strings: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the read-only UTF-8 `data` and int64 `offsets` of the strings.

    String i is data[offsets[i]:offsets[i + 1]]. Nulls read as empty strings.
    """
    strings = one_chunk(strings.cast(pa.large_string()))
    if strings.null_count:
        strings = strings.fill_null("")
    _, offsets, data = strings.buffers()
    data = np.frombuffer(data or b"", np.uint8)
    offsets = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    data.flags.writeable = offsets.flags.writeable = False  # one type, so numba compiles once
    return data, offsets


def map_distinct(
    function: Callable[[str], Any], strings: pa.Array | pa.ChunkedArray, kind: pa.DataType
) -> pa.Array:
    """Apply `function` to each string, with one call per distinct string. Nulls stay null."""
    coded = one_chunk(strings).dictionary_encode()
    return pa.array(map(function, coded.dictionary.to_pylist()), kind).take(coded.indices)


def rows_matching(strings: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Return the numbers of the strings in which an RE2 pattern is found."""
    return np.flatnonzero(pc.match_substring_regex(strings, pattern).fill_null(False))


def with_rows(strings: Any, rows: np.ndarray, values: Any) -> Any:
    """Replace the strings at some sorted `rows`. With no rows, nothing is copied."""
    if not len(rows):
        return strings
    is_replaced = np.zeros(len(strings), bool)
    is_replaced[rows] = True
    return pc.replace_with_mask(
        one_chunk(strings), is_replaced, one_chunk(values).cast(strings.type)
    )


def with_rewritten(strings: Any, rows: np.ndarray, rewrite: Callable[[str], str]) -> Any:
    """Pass the strings at some sorted `rows` through a Python function."""
    rewritten = pa.array(map(rewrite, strings.take(rows).to_pylist()), strings.type)
    return with_rows(strings, rows, rewritten)


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    """Replace a column in its place, or append it."""
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, values)
    return table.append_column(name, values)
