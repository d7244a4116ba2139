"""The slow path of the word rule, taken only by spans of text that are not ASCII.

Each such span is NFC-normalised and lower-cased, and its punctuation is replaced by ASCII of the
same effect. After that every byte above 127 belongs to a letter or a mark, which is all that the
scanner has to know about Unicode.
"""

import sys
import unicodedata

import numpy as np

from mvlib.jit import compiled

# Stands for any digit outside ASCII. UTF-8 text can hold it, but it is a noncharacter.
FOREIGN_DIGIT = "\ufdd0"

_SPACE, _NEWLINE = ord(" "), ord("\n")
_simplified = np.zeros(sys.maxunicode + 1, np.uint32)  # by code point, filled in as they are met


def simplify(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Simplify the texts of a string buffer; ASCII text is returned as it is."""
    if data.max(initial=0) < 128:
        return data, offsets
    spans, lines = _extract_spans(data, offsets)
    text = unicodedata.normalize("NFC", lines.tobytes().decode(errors="replace")).lower()
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    for point in np.unique(points[_simplified[points] == 0]).tolist():
        _simplified[point] = ord(_stand_in(chr(point)))
    lines = np.frombuffer(_simplified[points].tobytes().decode("utf-32-le").encode(), np.uint8)
    data, offsets = _replace_spans(data, offsets, spans, lines)
    data.flags.writeable = False
    return data, offsets


def _stand_in(character: str) -> str:
    category = unicodedata.category(character)
    if "\0" < character < "\x80" or category[0] in "LM":
        return character
    if category == "Nd":
        return FOREIGN_DIGIT
    if category == "Zs" or character in "\u2010\u2011":  # spaces and hyphens
        return " "
    return "'" if character == "’" else "."


@compiled
def _extract_spans(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each span's (start, end), and the spans' bytes, one a line.

    A span reaches to the nearest white space, across which neither NFC nor the rule for a final
    sigma looks.
    """
    spans = np.empty((len(data), 2), np.int64)
    lines = np.empty(2 * len(data), np.uint8)
    n_spans = size = 0
    for row in range(len(offsets) - 1):
        end, row_end = offsets[row], offsets[row + 1]
        while end < row_end:
            start = end
            while start < row_end and data[np.uint64(start)] < 128:
                start += 1
            if start == row_end:
                break
            while start > end and data[start - 1] > _SPACE:
                start -= 1
            end = start
            while end < row_end and data[end] > _SPACE:
                lines[size] = data[end]
                size += 1
                end += 1
            lines[size] = _NEWLINE
            size += 1
            spans[n_spans, 0], spans[n_spans, 1] = start, end
            n_spans += 1
    return spans[:n_spans], lines[:size]


@compiled
def _replace_spans(
    data: np.ndarray, offsets: np.ndarray, spans: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    result = np.empty(len(data) + len(lines), np.uint8)
    new_offsets = np.zeros(len(offsets), np.int64)
    span = read = size = 0
    for row in range(len(offsets) - 1):
        position, row_end = offsets[row], offsets[row + 1]
        while position < row_end:
            stop = min(spans[span, 0], row_end) if span < len(spans) else row_end
            for step in range(stop - position):
                result[np.uint64(size + step)] = data[np.uint64(position + step)]
            size += stop - position
            position = stop
            if stop < row_end:
                while lines[read] != _NEWLINE:
                    result[size] = lines[read]
                    size += 1
                    read += 1
                read += 1
                position = spans[span, 1]
                span += 1
        new_offsets[row + 1] = size
    return result[:size], new_offsets
