"""Unicode normalisation, the first step of tokenising.

Text is NFC-normalised and lower-cased, and its punctuation is replaced by ASCII of the same effect.
After that every byte above 127 belongs to a letter or a mark, which is all that the scanner has to
know about Unicode.

A table does this one character at a time. It is filled from `unicodedata` as characters are met,
and Python first normalises any text in which a character's mapping may depend on its neighbours.
"""

import unicodedata
from functools import cache

import numpy as np

from mvlib.utils.instructions import MASK_BYTES, load_word, lowest_bit, mask_between, store_word
from mvlib.utils.jit import compiled

# Stands for any digit outside ASCII. UTF-8 text can hold it, but it is a noncharacter.
FOREIGN_DIGIT = "\ufdd0"
PADDING = 2 * MASK_BYTES

_NEWLINE = ord("\n")
# By code point: four bytes for what replaces it, then a byte each for their number, its combining
# class, and whether it stands alone. Zero until it is met.
_table = np.zeros(2**21, np.int64)
_SIZE, _CLASS, _ALONE = 32, 40, 48


def simplify(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (bytes, offsets) of the simplified texts, each between newlines, then PADDING more."""
    lowered, starts, is_ascii = _lower_ascii(data, offsets)
    if is_ascii:
        return lowered, starts
    simple, starts, needs_python = _translate(lowered, starts, _table)
    if needs_python.any():
        lowered, starts, _ = _lower_ascii(*_normalise(data, offsets, np.flatnonzero(needs_python)))
        simple, starts, _ = _translate(lowered, starts, _table)
    return simple, starts


def _normalise(
    data: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the texts with `rows` in NFC and lower case, and add their characters to the table."""
    pieces: list[bytes | memoryview] = []
    met, lengths, done = [], np.diff(offsets), offsets[0]
    for row in rows.tolist():
        text = str(data[offsets[row] : offsets[row + 1]].data, errors="replace")
        normal = unicodedata.normalize("NFC", text).lower()
        pieces += [data[done : offsets[row]].data, normal.encode()]
        met += [text, normal]
        lengths[row], done = len(pieces[-1]), offsets[row + 1]
    points = np.frombuffer("".join(met).encode("utf-32-le"), np.uint32)
    for point in np.unique(points[_table[points] == 0]).tolist():
        _table[point] = _entry(chr(point))
    joined = b"".join([*pieces, data[done : offsets[-1]].data])
    offsets = np.cumsum(np.r_[0, lengths])
    offsets.flags.writeable = False
    return np.frombuffer(joined, np.uint8), offsets


def _entry(character: str) -> int:
    replacement = "".join(map(_substitute, character.lower())).encode()
    stands_alone = (
        unicodedata.is_normalized("NFC", character)
        and character not in _composing()
        and character != "Σ"  # which is σ or ς
    )
    return (
        int.from_bytes(replacement, "little")
        | len(replacement) << _SIZE
        | unicodedata.combining(character) << _CLASS
        | stands_alone << _ALONE
    )


def _substitute(character: str) -> str:
    category = unicodedata.category(character)
    if character.isascii() or category[0] in "LM":
        return character
    if category == "Nd":
        return FOREIGN_DIGIT
    if category == "Zs" or character in "\u2010\u2011":  # spaces and hyphens
        return " "
    return "'" if character == "’" else "."


@cache
def _composing() -> frozenset[str]:
    """Return the characters that NFC may merge into an earlier one. All are in planes 0 and 1."""
    merged = filter(unicodedata.decomposition, map(chr, range(2**17)))
    parts = (unicodedata.normalize("NFD", c) for c in merged if unicodedata.is_normalized("NFC", c))
    hangul_vowels_and_finals = map(chr, range(0x1161, 0x11C3))
    return frozenset("".join(part[1:] for part in parts)).union(hangul_vowels_and_finals)


@compiled
def _lower_ascii(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Lower-case ASCII in the layout of `simplify`, and also return whether all text is ASCII."""
    lowered = np.full(offsets[-1] - offsets[0] + len(offsets) + PADDING, _NEWLINE, np.uint8)
    starts = np.ones(len(offsets), np.int64)
    highest = np.uint8(0)
    for row in range(len(offsets) - 1):
        text, copy = data[offsets[row] : offsets[row + 1]], lowered[starts[row] :]
        for position in range(len(text)):
            byte = text[position]
            copy[position] = byte | 32 if 65 <= byte <= 90 else byte
            highest = max(highest, byte)
        starts[row + 1] = starts[row] + len(text) + 1
    return lowered, starts, bool(highest < 128)


@compiled
def _translate(data: np.ndarray, starts: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """Map the texts through the table, and flag those that fail NFC's quick check (UAX #15)."""
    result = np.empty(2 * len(data), np.uint8)
    new_starts = starts.copy()
    needs_python = np.zeros(len(starts) - 1, np.bool_)
    result[0], size = _NEWLINE, 1
    for row in range(len(needs_python)):
        position, end = starts[row], starts[row + 1]
        is_plain, last_class = True, 0
        while position < end:
            word = load_word(data, position)
            if not word & np.uint64(128):
                n_ascii = min(lowest_bit(mask_between(data, position, 128, 255)), end - position)
                for step in range(0, MASK_BYTES, 8):
                    store_word(result, size + step, load_word(data, position + step))
                position, size, last_class = position + n_ascii, size + n_ascii, 0
                continue
            point, n_bytes = _decode(np.int64(word))
            entry = table[np.uint64(point)]
            its_class = entry >> _CLASS & 255
            is_plain &= (entry >> _ALONE == 1) & ((its_class == 0) | (its_class >= last_class))
            store_word(result, size, entry)
            position, size, last_class = position + n_bytes, size + (entry >> _SIZE & 7), its_class
        needs_python[row], new_starts[row + 1] = not is_plain, size
    for position in range(size, size + PADDING):
        result[position] = _NEWLINE
    return result[: size + PADDING], new_starts, needs_python


@compiled
def _decode(word: int) -> tuple[int, int]:
    """Return (code point, size) of the UTF-8 that starts `word`. Bad bytes give a surrogate."""
    second, third, fourth = word >> 8 & 63, word >> 16 & 63, word >> 24 & 63
    if word & 0xC0E0 == 0x80C0:
        point, n_bytes, least = (word & 31) << 6 | second, 2, 0x80
    elif word & 0xC0C0F0 == 0x8080E0:
        point, n_bytes, least = (word & 15) << 12 | second << 6 | third, 3, 0x800
    elif word & 0xC0C0C0F8 == 0x808080F0:
        point, n_bytes, least = (word & 7) << 18 | second << 12 | third << 6 | fourth, 4, 0x10000
    else:
        point, n_bytes, least = 0xD800, 1, 0
    return point if point >= least else 0xD800, n_bytes
