"""Tags as lists of lower-cased strings, however a table spells them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus.cells import MIXED, as_lists, as_strings, is_flat_list, spell, values_of

TAG_LIST = pa.list_(pa.string())
PUNCTUATION = re.compile(r"[,;|\t\r\n]")
SEPARATOR = re.compile(rf"{PUNCTUATION.pattern}|\s#(?=\w)")
BRACKETS = ("[]", "{}", "<>")
SPACES, MARKS = "spaces", "commas, semicolons or bars"
# Of the cells that hold either. People who separate tags by spaces still slip in a comma.
MIN_SHARE_WITH_MARKS = 0.1
# The items of a list as Python, NumPy, JSON or PostgreSQL print one.
PRINTED_ITEM = re.compile(r"""'([^']*)'(?=[\s,]|$)|"([^"]*)"|([^,\s][^,]*)""")
MISSING = (
    "NA",
    "N/A",
    "#N/A",
    "NULL",
    "NaN",
    "nan",
    "None",
    "\\N",
)  # as R, SQL and pandas write it
ESCAPE = re.compile(r"\\u([0-9a-f]{4})")


def split_cell(cell: str, separator: str | None = None) -> list[str]:
    """The tags in a string, with any spaces left inside them."""
    cell = cell.strip()
    if cell in MISSING:
        return []
    if separator:
        return cell.split(separator)
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        inner = ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell[1:-1])
        inner = inner.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return ["".join(item) for item in PRINTED_ITEM.findall(inner)]
    if cell[:1] + cell[-1:] == "<>":  # Stack Exchange's dumps
        return cell[1:-1].split("><")
    return SEPARATOR.split(cell)


def separator_of(counts: Counter[str]) -> str | None:
    """SPACES or MARKS, from the `TagCells.counts` of all the input; None if no cell has either."""
    if not counts.total():
        return None
    return MARKS if counts[MARKS] >= MIN_SHARE_WITH_MARKS * counts.total() else SPACES


def clean(tags: Iterable[str | None]) -> list[str] | None:
    forms = (unicodedata.normalize("NFC", " ".join(tag.lower().split())) for tag in tags if tag)
    return [tag for form in forms if (tag := form.removeprefix("#"))] or None


class TagCells:
    """The tags of each row, from the first of some columns that has any.

    Is "machine learning" one tag or two? Only the whole corpus can tell: it is two if few cells
    have punctuation. Until then it stays whole, and its row is marked as `spaced`.
    """

    def __init__(self, n_rows: int, separator: str | None) -> None:
        self.lists: list[list[str] | None] = [None] * n_rows
        self.spaced = [False] * n_rows
        self.counts: Counter[str] = Counter()
        self._separator = separator

    def add(self, column: pa.Array, holds_several: bool) -> None:
        if is_flat_list(column.type):
            cells = as_lists(column).to_pylist()
        elif pa.types.is_nested(column.type) or column.type == MIXED:
            cells = [
                _names_in(c) if isinstance(c, list | dict) else spell(c) for c in values_of(column)
            ]
        else:
            cells = as_strings(column).to_pylist()
        for row, cell in enumerate(cells):
            if cell and self.lists[row] is None:
                if isinstance(cell, str):
                    if holds_several and not self._separator:
                        self.spaced[row] = self._count(cell.strip())
                    cell = split_cell(cell, self._separator)
                self.lists[row] = clean(cell)
                self.spaced[row] &= self.lists[row] is not None

    def _count(self, cell: str) -> bool:
        """Whether spaces may separate the cell's tags. Printed lists and hashtags have no doubt."""
        if cell[:1] + cell[-1:] in BRACKETS or cell.startswith("#"):
            return False
        if PUNCTUATION.search(cell):
            self.counts[MARKS] += 1
        elif " " in cell:
            self.counts[SPACES] += 1
        return True


def settle_spaces(
    tags: pa.ChunkedArray, spaced: pa.ChunkedArray, counts: Counter[str]
) -> pa.ChunkedArray:
    """The tags, with the `spaced` ones split if that is how the input separates them."""
    if separator_of(counts) != SPACES or not pc.any(spaced).as_py():
        return tags
    return pc.if_else(spaced, pc.split_pattern(pc.binary_join(tags, " "), " "), tags)


def _names_in(cell: dict[str, Any] | Sequence[Any]) -> list[str | None]:
    """The tags of {"python": 3}, of a list of such pairs, or of [{"name": "python"}, "web"]."""
    names: list[str | None] = []
    for item in cell.items() if isinstance(cell, dict) else cell:
        if isinstance(item, tuple):
            name, users = item
            names += [spell(name)] * (users if isinstance(users, int) else users is not None)
        elif isinstance(item, dict):
            labels = (item.get(key) for key in ("name", "tag", "term", "text", "title", "label"))
            names += [spell(label) for label in labels if label][:1]
        else:
            names.append(spell(item))
    return names
