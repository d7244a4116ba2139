"""Word breaks for the scripts that are written without spaces, from ICU's dictionaries."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
from icu4py.breakers import WordBreaker

from mvlib.utils.arrow import rows_matching, string_buffers, with_rewritten
from mvlib.utils.jit import compiled

# The tokeniser takes a hair space for any other, and names and snippets can drop it again.
WORD_BREAK = "\u200a"
_THAI_AND_LAO, _KHMER, _BURMESE = "\u0e00-\u0eff", "\u1780-\u17ff", "\u1000-\u109f"
_KANA = "\u3005-\u3007\u3041-\u30ff\uff66-\uff9f"
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
UNSPACED = f"[{_THAI_AND_LAO}{_KHMER}{_BURMESE}{_KANA}{_HAN}]"
# Khmer and Thai may mark their words with zero-width spaces, which would end a phrase.
_RUN = re.compile(f"((?:{UNSPACED}+\u200b*)+)")
_INNER_SPACE = re.compile(f"(?<={UNSPACED}) (?={UNSPACED})")


def segment(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put a WORD_BREAK around each word of these scripts, and leave all other text as it is."""
    rows = np.flatnonzero(_may_be_unspaced(*string_buffers(texts)))
    return with_rewritten(texts, rows[rows_matching(texts.take(rows), UNSPACED)], _segment)


def as_written(phrase: str) -> str:
    """Close the gaps in a phrase of words that are written without them."""
    return _INNER_SPACE.sub("", phrase)


def _segment(text: str) -> str:
    parts = _RUN.split(unicodedata.normalize("NFC", text))
    runs = "\n".join(parts[1::2]).replace("\u200b", "")  # one call to ICU for all of them
    parts[1::2] = WORD_BREAK.join(["", *WordBreaker(runs, ""), ""]).split("\n")
    return "".join(parts)


@compiled
def _may_be_unspaced(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Mark the texts with a character from U+0800 up, other than punctuation such as curly quotes.

    This is twenty times as fast as a pattern, and spares nearly all texts in other scripts.
    """
    found = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(found)):
        text, highest = data[offsets[row] : offsets[row + 1]], np.uint8(0)
        for position in range(len(text)):
            highest = max(highest, text[position] if text[position] != 0xE2 else np.uint8(0))
        found[row] = highest >= 0xE0
    return found
