"""Arrow strings as compiled loops and Python functions need them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa


def string_buffers(strings: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """(UTF-8 bytes, int64 offsets), both read-only. String i is bytes[offsets[i]:offsets[i + 1]].

    Nulls read as empty strings.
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
    """The function of each string, at one call for each distinct one. Nulls stay null."""
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.combine_chunks()
    coded = strings.dictionary_encode()
    return pa.array(map(function, coded.dictionary.to_pylist()), kind).take(coded.indices)
