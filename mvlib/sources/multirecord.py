"""Files that hold many records in a format that mvlib does not read, and so look like one page."""

import re
from collections import Counter

from mvlib.errors import MvlibError

MIN_RECORDS = 20
# A document may be saved a paragraph to a line, so plain lines count only among this few pages.
MIN_PLAIN_LINES, HANDFUL = 50, 10
WRAPPED_WIDTHS, LONG_WORD = range(60, 121), 10
SAMPLE_CHARACTERS = 2**18
LEADING_MARKS = 4  # a declaration and a wrapper or two may come before the first record
LIKE_SHARE = 0.9  # of a file's lines
TAG = re.compile(r"<[A-Za-z][\w:.-]*")
# A line that opens with a key, as in JSON, BibTeX, fastText, mbox, RIS and MEDLINE.
KEY = re.compile(r'\{"|@\w+\{|__label__|From (?=\S+ \w{3} )|[A-Z][A-Z\d]+(?:  )?- ')
RECORDS, LINES, LONG = "many like records", "many lines", "a long text"
MIN_LONG_CHARACTERS = 4000


def multirecord_kind(text: str) -> str | None:
    """Return RECORDS or LINES if the text looks like many of them, or LONG if it could hide any."""
    sample = text[:SAMPLE_CHARACTERS]
    if text.startswith("<") and text.endswith(">") and _recurs(TAG.findall(sample)):
        return RECORDS
    lines = sample.split("\n")
    filled = list(filter(None, map(str.strip, lines)))
    if KEY.match(text) and _recurs([key[0] for key in map(KEY.match, filled) if key]):
        return RECORDS
    if len(filled) >= max(MIN_RECORDS, LIKE_SHARE * len(lines)):
        n_tabs, n_lines = Counter(line.count("\t") for line in filled).most_common(1)[0]
        if n_tabs > 1 and n_lines >= LIKE_SHARE * len(filled):
            return RECORDS
        if text.count("\n") >= MIN_PLAIN_LINES and not _is_wrapped(filled):
            return LINES
    return LONG if len(filled) >= MIN_RECORDS or len(text) >= MIN_LONG_CHARACTERS else None


def check_multirecord(
    found: dict[str, tuple[int, str]], n_pages: int, text_bytes: int, is_fit: bool
) -> None:
    """Refuse a corpus whose text is mostly in such files. One among many pages does no harm."""
    kinds = [RECORDS]
    if n_pages < HANDFUL:
        kinds += [LINES, LONG] if is_fit else [LINES]
    suspects = {kind: found[kind] for kind in kinds if kind in found}
    if 2 * sum(n_bytes for n_bytes, _ in suspects.values()) > text_bytes:
        kind, (_, first) = next(iter(suspects.items()))
        raise MvlibError(
            f"{first} holds {kind}, and would be read as one page. If each line is a page, add "
            "--lines. If it holds records, convert it to JSON Lines, or to CSV with a header that "
            "names its text column. If it is one page, add --format text."
        )


def _is_wrapped(lines: list[str]) -> bool:
    """Return whether most lines were broken at a margin, as in an email or a manual."""
    margin = sorted(map(len, lines))[int(LIKE_SHARE * len(lines))]
    n_full = sum(len(line) >= margin - LONG_WORD for line in lines)
    return margin in WRAPPED_WIDTHS and 2 * n_full > len(lines)


def _recurs(marks: list[str]) -> bool:
    return any(marks.count(mark) >= MIN_RECORDS for mark in marks[:LEADING_MARKS])
