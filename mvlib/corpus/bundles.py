"""Files that hold many records in a format that mvlib does not read, and so look like one page."""

import re
from collections import Counter
from typing import NamedTuple

from mvlib.errors import MvlibError

MIN_RECORDS = 20
# A document may be saved a paragraph to a line, so plain lines count only among this few pages.
MIN_PLAIN_LINES, HANDFUL = 50, 20
SAMPLE_CHARACTERS = 2**18
LEADING_MARKS = 4  # a declaration and a wrapper or two may come before the first record
LIKE_SHARE = 0.9  # of a file's lines
TAG = re.compile(r"<[A-Za-z][\w:.-]*")
# A line that opens with a key, as in JSON, BibTeX, fastText, mbox, RIS and MEDLINE.
KEY = re.compile(r'\{"|@\w+\{|__label__|From (?=\S+ \w{3} )|[A-Z][A-Z\d]+(?:  )?- ')
RECORDS, LINES = "like records", "lines"


class Bundles(NamedTuple):
    """The files of one kind that look like many records. Those of two readings add up."""

    n_bytes: int
    first: str  # the name of one of them

    def merged(self, other: "Bundles") -> "Bundles":
        return Bundles(self.n_bytes + other.n_bytes, min(self.first, other.first))


def kind_of_bundle(text: str) -> str | None:
    """Return RECORDS or LINES if the text looks like many of them, and else None."""
    sample = text[:SAMPLE_CHARACTERS]
    if text.startswith("<") and text.endswith(">") and _recurs(TAG.findall(sample)):
        return RECORDS
    lines = sample.split("\n")
    if len(lines) < MIN_RECORDS:
        return None
    filled = list(filter(None, map(str.strip, lines)))
    if KEY.match(text) and _recurs([key[0] for key in map(KEY.match, filled) if key]):
        return RECORDS
    if len(filled) < LIKE_SHARE * len(lines):
        return None
    n_tabs, n_lines = Counter(line.count("\t") for line in filled).most_common(1)[0]
    if n_tabs and n_lines >= LIKE_SHARE * len(filled):
        return RECORDS
    return LINES if text.count("\n") >= MIN_PLAIN_LINES else None


def check_bundles(found: dict[str, Bundles], n_pages: int, text_bytes: int) -> None:
    """Refuse a corpus whose text is mostly in such files. One among many pages does no harm."""
    for kind, (n_bytes, first) in sorted(found.items()):
        if 2 * n_bytes > text_bytes and (kind == RECORDS or n_pages < HANDFUL):
            raise MvlibError(
                f"{first} holds many {kind}, and would be read as one page. If each line is a "
                "page, add --lines. Otherwise convert it to JSON Lines, or to CSV with a header "
                "that names its text column. If it is one page, add --format text."
            )


def _recurs(marks: list[str]) -> bool:
    return any(marks.count(mark) >= MIN_RECORDS for mark in marks[:LEADING_MARKS])
