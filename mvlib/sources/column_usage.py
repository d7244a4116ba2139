"""Tracking of the columns that gave pages their text, ids and tags, and a check for unread text."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.errors import MvlibError
from mvlib.sources.cells import as_text, is_flat_list
from mvlib.sources.columns import Columns, Names, canonical, find, heading_of
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.records import INTERNAL, text_of, text_slots
from mvlib.utils.arrow import is_string

# An unread column is plainly the body if it has this many words a row, and times the title's.
MIN_BODY_WORDS = 8
MIN_BODY_TO_TITLE = 2


def note_columns(batch: pa.RecordBatch, columns: Columns, stats: ReadStats) -> None:
    """Record each column that gives some row its text, id or tags."""
    for role, slots in _slots(columns, text_slots(batch, columns)).items():
        stats.columns_used |= {(role, name) for slot in slots for name in _suppliers(batch, slot)}


def columns_used(columns: Columns, stats: ReadStats) -> dict[str, list[str]]:
    """Return the columns used for each role, in the order in which they are joined or preferred."""
    used = {}
    for role, slots in _slots(columns, columns.text).items():
        order = [canonical(name) for slot in slots for name in slot]
        names = sorted(name for its_role, name in stats.columns_used if its_role == role)
        used[role] = sorted(names, key=lambda name: order.index(_asked_for(name, order)))
    return used


def check_body(source: object, sample: pa.RecordBatch, columns: Columns) -> None:
    """Refuse to read only the titles of a table whose body has an unusual name."""
    titles = [name for slot in columns.text for name in _suppliers(sample, slot)]
    unread = {
        name: _mean_words(as_text(cells))
        for name, cells in zip(sample.schema.names, sample.columns, strict=True)
        if is_string(cells.type.value_type if is_flat_list(cells.type) else cells.type)
        if not name.startswith(INTERNAL) and not columns.knows(name)
    }
    least = max(MIN_BODY_WORDS, MIN_BODY_TO_TITLE * _mean_words(text_of(sample, columns)))
    if titles and unread and unread[body := max(unread, key=unread.__getitem__)] >= least:
        title = " ".join(map(repr, titles))
        raise MvlibError(
            f"{source} has its text in {title} by the usual names, but {body!r} is much longer. "
            f"Choose with --text-column {title} {body!r}, or --text-column {title}."
        )


def _asked_for(name: str, asked: list[str]) -> str:
    return canonical(name) if canonical(name) in asked else heading_of(name)


def _slots(columns: Columns, text: tuple[Names, ...]) -> dict[str, tuple[Names, ...]]:
    roles = {role: (columns.roles[role],) for role in ("id", "tags") if role in columns.roles}
    return {"text": text} | roles


def _suppliers(batch: pa.RecordBatch, names: Names) -> Iterator[str]:
    """Yield the names of the columns that are the first to have a value in some row."""
    is_open = np.ones(len(batch), bool)
    for duplicates in (find(batch, [name]) for name in names):
        was_open = is_open.copy()
        for name, cells in duplicates:
            is_text = is_string(cells.type)
            sizes = pc.binary_length(cells).fill_null(0) if is_text else cells.is_valid()
            is_taken = was_open & (np.asarray(sizes) > 0)
            if is_taken.any():
                is_open &= ~is_taken
                yield name


def _mean_words(texts: pa.Array) -> float:
    return pc.mean(pc.count_substring_regex(texts, r"\S+")).as_py() or 0
