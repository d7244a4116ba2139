"""Tags as lists of lower-cased strings, however a table spells them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus.cells import as_strings, is_list

TAG_LIST = pa.list_(pa.string())
PUNCTUATION = re.compile(r"[,;|\t\r\n]|\s#(?=\w)")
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


def split_cell(cell: str, separator: str | None = None) -> list[str] | None:
    """The tags in a string; None if it holds no separator but perhaps spaces."""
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
    return PUNCTUATION.split(cell) if PUNCTUATION.search(cell) else None


def clean(tags: Iterable[str | None]) -> list[str] | None:
    forms = (unicodedata.normalize("NFC", " ".join(tag.lower().split())) for tag in tags if tag)
    return [tag for form in forms if (tag := form.removeprefix("#"))] or None


class TagCells:
    """The tags of each row, from the first of some columns that has any.

    Is "machine learning" one tag or two? Only the whole corpus can tell: it is two if no cell
    anywhere is `punctuated`. Until then it stays whole, and its row is marked as `spaced`.
    """

    def __init__(self, n_rows: int, separator: str | None) -> None:
        self.lists: list[list[str] | None] = [None] * n_rows
        self.spaced = [False] * n_rows
        self.punctuated = False
        self._separator = separator

    def add(self, column: pa.Array, holds_several: bool) -> None:
        if is_list(column.type) and not pa.types.is_nested(column.type.value_type):
            cells = column.cast(pa.list_(pa.string())).to_pylist()
        elif pa.types.is_nested(column.type):
            cells = [cell and _names_in(cell) for cell in column.to_pylist()]
        else:
            cells = as_strings(column).to_pylist()
        for row, cell in enumerate(cells):
            if cell and self.lists[row] is None:
                if isinstance(cell, str):
                    tags = split_cell(cell, self._separator)
                    self.punctuated |= bool(tags) and cell[0] not in "[{"
                    self.spaced[row] = tags is None and holds_several
                    cell = [cell] if tags is None else tags
                self.lists[row] = clean(cell)


def split_at_spaces(tags: pa.ChunkedArray, spaced: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(spaced).as_py():
        return tags
    return pc.if_else(spaced, pc.split_pattern(pc.binary_join(tags, " "), " "), tags)


def _names_in(cell: dict[str, Any] | Sequence[Any]) -> list[str]:
    """The tags of {"python": 3}, or of a list of such pairs, or of [{"name": "python"}]."""
    names = []
    for item in cell.items() if isinstance(cell, dict) else cell:
        if isinstance(item, tuple):
            name, users = item
            names += [str(name)] * (users if isinstance(users, int) else users is not None)
        elif isinstance(item, dict):
            labels = (item.get(key) for key in ("name", "tag", "term", "text", "title", "label"))
            names += [str(label) for label in labels if label][:1]
    return names
