"""Parsing of table cells, however they spell tags, into lists of lower-case strings."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.settings.sources import clean_tag
from mvlib.sources.cells import MIXED, as_lists, as_strings, is_flat_list, spell, values_of
from mvlib.utils.arrow import list_lengths, map_distinct

TAG_LIST = pa.list_(pa.string())
PUNCTUATION = re.compile(r"[,;|\t\r\n]")
SEPARATOR = re.compile(rf"{PUNCTUATION.pattern}|\s#(?=\w)")
BRACKETS = ("[]", "{}", "<>")
SPACES, MARKS = "spaces", "commas, semicolons or bars"
# A share of the cells with any separator. People who use spaces still slip in a comma.
MIN_SHARE_WITH_MARKS = 0.1
BARS, MIN_SHARE_WITH_BARS = "bars", 0.01  # a bar is rarely typed by accident
# Cells are phrases if a few recur often, and their words mostly keep to one phrase each.
MIN_PHRASES, MAX_PHRASES, MIN_PHRASE_CELLS, MIN_USES_PER_PHRASE = 3, 2000, 50, 3
MAX_SHARE_RECOMBINED = 2 / 3
JOINING_WORD = re.compile(r"(^| )(and|of|the|to|for) | & ")  # which nobody gives as a tag
# The items of a list as Python, NumPy, JSON or PostgreSQL print one.
PRINTED_ITEM = re.compile(r"""'([^']*)'(?=[\s,]|$)|"([^"]*)"|([^,\s][^,]*)""")
# A missing value, as R, SQL and pandas write it.
MISSING = ("NA", "N/A", "#N/A", "NULL", "NaN", "nan", "None", "\\N")
ESCAPE = re.compile(r"\\u([0-9a-f]{4})")


def split_cell(cell: str, separator: str | None = None) -> list[str]:
    """Split a string into tags, keeping any spaces inside them."""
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


@dataclass(frozen=True)
class TagStats:
    """Counts that show what separates the tags in a cell. Those of disjoint rows add up."""

    signs: Counter[str] = field(default_factory=Counter)  # cells, by the separator that they hold
    cells: Counter[str] = field(default_factory=Counter)  # uses of each cell without punctuation

    def __add__(self, other: "TagStats") -> "TagStats":
        cells = self.cells + other.cells
        if len(cells) > MAX_PHRASES:  # enough to show that there are too many
            cells = Counter(dict(itertools.islice(cells.items(), MAX_PHRASES + 1)))
        return TagStats(self.signs + other.signs, cells)

    @property
    def separator(self) -> str | None:
        """The separator in use: SPACES, MARKS, or None if no cell has either."""
        if not (total := self.signs.total()):
            return None
        has_marks = self.signs[MARKS] + self.signs[BARS] >= MIN_SHARE_WITH_MARKS * total
        has_bars = self.signs[BARS] >= MIN_SHARE_WITH_BARS * total
        return MARKS if has_marks or has_bars or self._are_phrases() else SPACES

    def _are_phrases(self) -> bool:
        phrases = [cell.split() for cell in self.cells if " " in cell]
        n_joined = sum(self.cells[cell] for cell in self.cells if JOINING_WORD.search(cell))
        if n_joined >= MIN_SHARE_WITH_MARKS * self.signs[SPACES]:
            return True
        least_uses = max(MIN_PHRASE_CELLS, MIN_USES_PER_PHRASE * len(phrases))
        if len(phrases) < MIN_PHRASES or len(self.cells) > MAX_PHRASES:
            return False
        n_cells_with = Counter(word for cell in self.cells for word in set(cell.split()))
        n_recombined = sum(any(n_cells_with[word] > 1 for word in words) for words in phrases)
        recur = self.signs[SPACES] >= least_uses
        return recur and n_recombined <= MAX_SHARE_RECOMBINED * len(phrases)


def exploded(lists: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Return (each tag's row number, the tags), both of shape (n_tags,)."""
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    return np.repeat(np.arange(len(lists)), list_lengths(lists)), lists.flatten()


def tag_lists(rows: np.ndarray, tags: pa.Array, n_rows: int) -> pa.Array:
    """Undo `exploded`, given ascending `rows`. A row without tags is null."""
    lengths = np.bincount(rows, minlength=n_rows)
    offsets = pa.array(np.r_[0, np.cumsum(lengths)], pa.int32())
    return pa.ListArray.from_arrays(offsets, tags, TAG_LIST, mask=pa.array(lengths == 0))


def pooled_lists(uses: pa.Table, n_rows: int) -> pa.Array:
    """Return each row's sorted tags from (row, tag, count), each repeated `count` times."""
    uses = uses.sort_by([("row", "ascending"), ("tag", "ascending")])
    each = np.repeat(np.arange(len(uses)), uses["count"].to_numpy())
    return tag_lists(uses["row"].to_numpy()[each], uses["tag"].combine_chunks().take(each), n_rows)


def extended(lists: pa.ChunkedArray, more: pa.ChunkedArray) -> pa.Array:
    """Concatenate each row's list with its list in `more`."""
    rows, tags = zip(exploded(lists), exploded(more), strict=True)
    order = np.argsort(every_row := np.concatenate(rows), kind="stable")
    return tag_lists(every_row[order], pa.concat_arrays(tags).take(order), len(lists))


def parse_tags(
    columns: Iterable[tuple[pa.Array, bool]], n_rows: int, separator: str | None
) -> tuple[pa.Array, np.ndarray, TagStats]:
    """Return each row's tags from the first column that has any, a `spaced` mask, and statistics.

    Each column comes with whether a cell may hold several tags. Only the whole corpus can tell if
    "machine learning" is one tag or two, so it stays whole for now, and its row is `spaced`.
    """
    found, spaced, stats = pa.nulls(n_rows, TAG_LIST), np.zeros(n_rows, bool), TagStats()
    for column, holds_several in columns:
        lists, strings = _lists_and_strings(column)
        split = map_distinct(partial(split_cell, separator=separator), strings, TAG_LIST)
        rows, tags = exploded(pc.coalesce(lists, split))
        tags = map_distinct(clean_tag, tags, pa.string())
        lists = tag_lists(rows[np.asarray(tags.is_valid())], tags.drop_null(), n_rows)
        if holds_several and not separator:
            unsettled = pc.if_else(found.is_null(), strings, None)
            signs = map_distinct(_sign_of_separator, unsettled, pa.string())
            plain = unsettled.filter(pc.is_in(signs, pa.array([SPACES, ""])))
            cells = Counter(pc.utf8_lower(pc.utf8_trim_whitespace(plain)).to_pylist())
            stats += TagStats(Counter(filter(None, signs.to_pylist())), cells)
            spaced |= np.asarray(pc.and_(signs.is_valid(), lists.is_valid()))
        found = pc.coalesce(found, lists)
    return found, spaced, stats


def split_spaced_tags(
    tags: pa.ChunkedArray, spaced: pa.ChunkedArray, separator: str | None
) -> pa.ChunkedArray:
    """Split the tags of the `spaced` rows at spaces, if that is the input's separator."""
    if separator != SPACES or not pc.any(spaced).as_py():
        return tags
    return pc.if_else(spaced, pc.split_pattern(pc.binary_join(tags, " "), " "), tags)


def _lists_and_strings(column: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the cells that are lists of tags already, and the strings still to be split."""
    if is_flat_list(column.type):
        return as_lists(column).cast(TAG_LIST), pa.nulls(len(column), pa.string())
    if not pa.types.is_nested(column.type) and column.type != MIXED:
        return pa.nulls(len(column), TAG_LIST), as_strings(column)
    cells = values_of(column)
    lists = (_names_in(cell) if isinstance(cell, list | dict) else None for cell in cells)
    strings = (None if isinstance(cell, list | dict) else spell(cell) for cell in cells)
    return pa.array(lists, TAG_LIST), pa.array(strings, pa.string())


def _sign_of_separator(cell: str) -> str | None:
    """Return BARS, MARKS, SPACES or "", or None for unambiguous printed lists and hashtags."""
    cell = cell.strip()
    if cell[:1] + cell[-1:] in BRACKETS or cell.startswith("#"):
        return None
    if PUNCTUATION.search(cell):
        return BARS if "|" in cell else MARKS
    return SPACES if " " in cell else ""


def _names_in(cell: dict[str, Any] | Sequence[Any]) -> list[str | None]:
    """Return the tags of {"python": 3}, a list of such pairs, or [{"name": "python"}, "web"]."""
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
