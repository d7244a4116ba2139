"""Bytes as text. The libraries find the encoding and decode; this only says where they failed."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO, NamedTuple

# What editors and spreadsheets save. Rarer encodings would mostly be wrong guesses.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5hkscs"),
)
MAX_LINE_BYTES = 2**26


class Fault(NamedTuple):
    line: int
    cause: str


@lru_cache(maxsize=2)  # each part of a file asks about the same sample
def encoding_of(sample: bytes) -> str:
    import chardet  # slow to import, and Parquet has no use for it

    guess = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample) + 1)
    # A file that starts in plain ASCII may go on in UTF-8.
    return "utf-8-sig" if guess["encoding"] in (None, "ascii", "utf-8") else guess["encoding"]


def decoded(stream: BinaryIO, encoding: str) -> io.TextIOBase:
    """What does not fit the encoding stays in the text as surrogates, for `fault_in` to find."""
    is_wide = encoding.lower().startswith(("utf-16", "utf-32"))
    return io.TextIOWrapper(stream, encoding, "surrogatepass" if is_wide else "surrogateescape")


def fault_in(text: str, first_line: int) -> Fault | None:
    """The first place in some `decoded` text that did not fit its encoding."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        near = repr(text[max(error.start - 30, 0) : error.end + 10]).replace("\\udc", "\\x")
        cause = f"a byte near {near} does not fit the encoding; --encoding names another"
        return Fault(first_line + text.count("\n", 0, error.start), cause)
    return None


class GuessedText(io.TextIOBase):
    """Text in a guessed code page, decoded a line at a time, as UTF-8 wherever it is that.

    One stray byte in a UTF-8 file is enough for such a guess, which then touches only its line.
    `on_guess` is told the number of each such line, from 0.
    """

    def __init__(self, stream: BinaryIO, guess: str, on_guess: Callable[[int], object]) -> None:
        from resiliparse.parse.encoding import bytes_to_str

        self._decode, self._guess, self._on_guess = bytes_to_str, guess, on_guess
        self._lines = io.TextIOWrapper(stream, "latin-1")  # byte for byte, with any line ends
        self._number = 0

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = self._lines.readline(size).encode("latin-1")
        text = self._decode(line, "utf-8", "replace", [self._guess], strip_bom=False)
        if text.encode() != line:
            self._on_guess(self._number)
        self._number += line.endswith(b"\n")
        return text

    def read(self, size: int, /) -> str:  # type: ignore[override]
        """Whole lines, so that no character is cut: at least `size` characters, if left."""
        lines, length = [], 0
        while length < size and (line := self.readline(MAX_LINE_BYTES)):
            lines.append(line)
            length += len(line)
        return "".join(lines)
