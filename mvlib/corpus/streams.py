"""Files as streams of decompressed bytes, or of decoded lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from mvlib.storage import Location

BUFFER_BYTES = 2**20
CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"} | {
    b"BZh%d1AY" % level: "bz2" for level in range(1, 10)
}


def codec_of(file: pa.NativeFile) -> str | None:
    """Found by content, since browsers unpack downloads without renaming them."""
    head = file.read_at(8, 0)
    return next((codec for magic, codec in CODECS.items() if head.startswith(magic)), None)


@contextmanager
def open_bytes(
    location: Location, start: int = 0, stop: int | None = None
) -> Iterator[io.BufferedReader]:
    """A whole file, or a byte range of a plain one. A cut compressed file raises OSError."""
    with location.filesystem.open_input_file(location.path) as file:
        stream = file.get_stream(start, (file.size() if stop is None else stop) - start)
        if codec := codec_of(file):
            stream = pa.CompressedInputStream(stream, codec)
        yield io.BufferedReader(stream, BUFFER_BYTES)


def encoding_of(head: bytes) -> str:
    return "utf-8-sig"
