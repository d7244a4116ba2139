"""Decoding of bytes: chardet detects the encoding, and undecodable bytes are located."""

import io
import re
from functools import lru_cache
from typing import BinaryIO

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
