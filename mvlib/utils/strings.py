"""Arrow strings as compiled loops and Python functions need them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa


def string_buffers(strings: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the read-only UTF-8 `data` and int64 `offsets` of the strings.

    String i is data[offsets[i]:offsets[i + 1]]. Nulls read as empty strings.
    """
    strings = strings.cast(pa.large_string())
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.chunk(0) if strings.num_chunks == 1 else strings.combine_chunks()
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
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.combine_chunks()
    coded = strings.dictionary_encode()
    return pa.array(map(function, coded.dictionary.to_pylist()), kind).take(coded.indices)
