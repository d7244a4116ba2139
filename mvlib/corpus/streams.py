"""Files as streams of decompressed bytes."""

import bz2
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from mvlib.storage import Location

BUFFER_BYTES = 2**18
# By magic number, since browsers unpack downloads without renaming them.
DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
# What a missing, cut or corrupt file raises.
FILE_FAULTS: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid)


def decompressor_of(head: bytes) -> Callable[[Any], Any] | None:
    return next((open for magic, open in DECOMPRESSORS.items() if head.startswith(magic)), None)


@contextmanager
def open_bytes(
    location: Location, start: int = 0, stop: int | None = None
) -> Iterator[io.BufferedReader]:
    """A whole file, or a byte range of an uncompressed one."""
    with location.filesystem.open_input_file(location.path) as file:
        raw = file.get_stream(start, (file.size() if stop is None else stop) - start)
        stream = io.BufferedReader(raw, BUFFER_BYTES)
        if not start and (decompress := decompressor_of(stream.peek())):
            stream = io.BufferedReader(decompress(stream), BUFFER_BYTES)
        yield stream


def read_head(location: Location, n_bytes: int) -> bytes:
    with open_bytes(location) as stream:
        return stream.read(n_bytes)
