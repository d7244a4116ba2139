"""Files as streams of decompressed bytes, and of text in the encoding that chardet detects."""

import bz2
import errno
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO
from zipfile import BadZipFile

import pyarrow as pa
from isal import igzip, isal_zlib

from mvlib.storage import Location, StoreError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BUFFER_BYTES = 2**18
ZSTD = b"\x28\xb5\x2f\xfd"
# Decoders pass over these frames. A .warc.zst keeps its dictionary in one, and pzstd its index.
ZSTD_DICTIONARY, ZSTD_INDEX = b"\x5d\x2a\x4d\x18", b"\x50\x2a\x4d\x18"
ZSTD_OPTIONS: Any = {zstd.DecompressionParameter.window_log_max: 31}  # as in Reddit's dumps
# What a missing, cut or corrupt file raises. So does failing storage: see `is_damage`.
FILE_FAULTS: tuple[Any, ...] = (
    *(OSError, EOFError, pa.ArrowInvalid),
    *(isal_zlib.error, zlib.error, zstd.ZstdError, lzma.LZMAError, BadZipFile),
)
UNREADABLE = errno.ENOENT, errno.EACCES, errno.ELOOP
# What editors and spreadsheets save. Rarer encodings would mostly be wrong guesses.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "euc-jp", "gb18030", "big5hkscs"),
)
ASCII_LINES = re.compile(rb"(?:[\x01-\x7f]*\n)?")  # they fit every code page alike
# More bytes tell code pages apart no better, and one stray byte among them rules out UTF-8.
BYTES_JUDGED = 4096
BYTE_ORDER_MARK = "\ufeff"
# A line, a JSON value or a plain text page: far above any real one, far below a task's memory.
MAX_RECORD_CHARACTERS = 2**26
TOO_LONG = f"it is over {MAX_RECORD_CHARACTERS:,} characters long"


def is_damage(fault: Exception) -> bool:
    """Return whether the fault lies in the file, rather than in a disk, a mount or a network."""
    number = getattr(fault, "errno", None)
    return not isinstance(fault, StoreError) and number in (None, *UNREADABLE)


def _open_zstd(stream: io.BufferedReader) -> Any:
    dictionary = None
    if stream.peek().startswith(ZSTD_DICTIONARY):
        content = stream.read(int.from_bytes(stream.read(8)[4:], "little"))
        content = zstd.decompress(content) if content.startswith(ZSTD) else content
        try:
            dictionary = zstd.ZstdDict(content)
        except ValueError as error:
            raise zstd.ZstdError(error) from None
    return zstd.open(stream, options=ZSTD_OPTIONS, zstd_dict=dictionary)


# By magic number, since browsers unpack downloads without renaming them.
DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"\xfd7zXZ": lzma.open,
    **dict.fromkeys([ZSTD, ZSTD_DICTIONARY, ZSTD_INDEX], _open_zstd),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}


def decompressor_of(head: bytes) -> Callable[[Any], Any] | None:
    return next((open for magic, open in DECOMPRESSORS.items() if head.startswith(magic)), None)


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    """Return the stream's content, which is the stream itself unless it is compressed."""
    decompress = decompressor_of(stream.peek())
    return io.BufferedReader(decompress(stream), BUFFER_BYTES) if decompress else stream


@contextmanager
def open_bytes(
    location: Location, start: int = 0, stop: int | None = None
) -> Iterator[io.BufferedReader]:
    """Open a whole file, or a byte range of an uncompressed one."""
    with location.open() as file:
        raw = file.get_stream(start, (file.size() if stop is None else stop) - start)
        stream = io.BufferedReader(raw, BUFFER_BYTES)
        yield stream if start else decompressed(stream)


def read_head(location: Location, n_bytes: int) -> bytes:
    with open_bytes(location) as stream:
        return stream.read(n_bytes)


@lru_cache(maxsize=2)  # each part of a file asks about the same sample
def encoding_of(sample: bytes) -> str:
    import chardet  # slow to import, and Parquet has no use for it

    telling = ASCII_LINES.sub(b"", sample, 1)
    guess = chardet.detect(telling, max_bytes=BYTES_JUDGED, include_encodings=ENCODINGS)
    # A file that starts in plain ASCII may go on in UTF-8.
    return "utf-8" if guess["encoding"] in (None, "ascii", "UTF-8-SIG") else guess["encoding"]


def decoded(stream: BinaryIO, encoding: str) -> io.TextIOBase:
    """Wrap a stream as text, keeping undecodable bytes as surrogates for `fault_in` to find."""
    is_wide = encoding.lower().startswith(("utf-16", "utf-32"))
    return io.TextIOWrapper(stream, encoding, "surrogatepass" if is_wide else "surrogateescape")


def fault_in(text: str, first_line: int) -> tuple[int, str] | None:
    """Return (line, message) for the first undecodable byte in `decoded` text, if any."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        near = repr(text[max(error.start - 30, 0) : error.end + 10]).replace("\\udc", "\\x")
        cause = f"a byte near {near} does not fit the encoding; --encoding names another"
        return first_line + text.count("\n", 0, error.start), cause
    return None
