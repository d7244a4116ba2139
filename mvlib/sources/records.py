"""Conversion of a batch of any table's rows to the columns that pages have."""

import functools
import itertools
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.errors import MvlibError
from mvlib.sources.cells import (
    as_lists,
    as_names,
    as_plain,
    as_text,
    as_vectors,
    common_type,
    conform,
    empty_to_null,
    is_flat_list,
    large,
)
from mvlib.sources.columns import (
    BODY,
    LABELS,
    PAGE_COLUMNS,
    SINGLE_TAG,
    Columns,
    Names,
    canonical,
    find,
    is_repeated_heading,
    sources_of,
)
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.tag_cells import TAG_LIST, exploded, extended, parse_tags, split_cell, tag_lists
from mvlib.text.language import LANGUAGE
from mvlib.utils.arrow import map_distinct
from mvlib.utils.languages import code_of

INTERNAL = "mvlib:"
# Every batch that a reader yields has these, beside the file's own columns.
SOURCE = "mvlib:source"
POSITION = "mvlib:position"
MADE_UP_ID = "mvlib:id"
# Set by formats that have no columns of their own, so that --text-column does not apply to them.
DOCUMENT = "mvlib:text"
DOCUMENT_ID = "mvlib:url"
# Pages have this and LANGUAGE beside the columns that users name, so the two cannot clash.
URL = "mvlib:link"
# Records carry these until duplicates are dropped and tags are joined.
USER, CAPTURED, SPACED = "mvlib:user", "mvlib:captured", "mvlib:spaced"
IS_DOCUMENT = "mvlib:document"
JOINED_TAGS = "mvlib:tags"
FOLDER = "folder"  # a column that documents have on request: the name of their file's folder

WRAPPED_TEXT = "rendered", "text", "content", "body", "value", "$t"
# What databases write for no id, and what a spreadsheet makes of a long one.
NO_ID = r"^(NULL|\\N|NaN|#?N/A|\d[.,]\d{1,5}E\+\d\d)$"

PAGE_TYPES = pa.string(), pa.large_string(), TAG_LIST, pa.string(), TAG_LIST
PAGE_SCHEMA = pa.schema(
    [*zip(PAGE_COLUMNS, PAGE_TYPES, strict=True), (URL, pa.string()), (LANGUAGE, pa.string())]
)


def text_slots(batch: pa.RecordBatch, columns: Columns) -> tuple[Names, ...]:
    """Return the slots that form the text. In mvlib's own pages it already includes the title."""
    names = [name for name in batch.schema.names if columns.knows(name) or name in PAGE_COLUMNS]
    is_own = names[: len(PAGE_COLUMNS)] == PAGE_COLUMNS and BODY in columns.text
    return (("text",),) if is_own else columns.text


def text_of(batch: pa.RecordBatch, columns: Columns) -> pa.Array:
    """Return each row's text, never null. A single text column is passed on without a copy."""
    pieces = [_first_text(batch, slot) for slot in text_slots(batch, columns)]
    text = functools.reduce(_join_lines, filter(None, pieces), None)
    found = list(filter(None, [_first_text(batch, (DOCUMENT,)), text]))
    if not found:
        return pa.repeat(large(""), len(batch))
    return (found[0] if len(found) == 1 else pc.coalesce(*found)).fill_null("")


def _first_text(batch: pa.RecordBatch, names: Names) -> pa.Array | None:
    found = []
    for group in _find_groups(batch, names):
        found.append(functools.reduce(_join_lines, (as_text(_unwrapped(c)) for _, c in group)))
    return pc.coalesce(*map(empty_to_null, found)) if len(found) > 1 else next(iter(found), None)


def _unwrapped(cells: pa.Array) -> pa.Array:
    """Return the text inside records such as WordPress's {"rendered": "..."}."""
    if not pa.types.is_struct(cells.type):
        return cells
    inner = find(pa.RecordBatch.from_struct_array(cells), WRAPPED_TEXT)
    return _unwrapped(inner[0][1]) if inner else cells


def _join_lines(above: pa.Array | None, below: pa.Array) -> pa.Array:
    if above is None:
        return below
    above, below = empty_to_null(above), empty_to_null(below)
    return pc.coalesce(pc.binary_join_element_wise(above, below, large("\n")), above, below)


def is_document(batch: pa.RecordBatch) -> pa.Array:
    """Return whether each row is from a format that has no columns of its own."""
    has_any = DOCUMENT in batch.schema.names
    return batch[DOCUMENT].is_valid() if has_any else pa.repeat(False, len(batch))


def ids_of(batch: pa.RecordBatch, columns: Columns) -> pa.Array:
    """Return each row's id. Under --id-column none, ids are made up even for rows with a URL."""
    names = columns.roles["id"]
    given = [as_names(cells) for _, cells in find(batch, names)]
    given = [pc.if_else(pc.match_substring_regex(ids, NO_ID), None, ids) for ids in given]
    fallbacks = (DOCUMENT_ID, MADE_UP_ID) if names else (MADE_UP_ID,)
    return pc.coalesce(*given, first_name(batch, fallbacks))


def first_name(batch: pa.RecordBatch, names: Names) -> pa.Array:
    """Return each row's value in the first of these columns that has one, as a string."""
    found = [as_names(cells) for _, cells in find(batch, names)]
    return pc.coalesce(*found) if found else pa.nulls(len(batch), pa.string())


def tags_of(
    batch: pa.RecordBatch, columns: Columns, separator: str | None, stats: ReadStats
) -> dict[str, pa.Array]:
    found = _find_lists(batch, columns.roles["tags"])
    candidates = ((cells, canonical(name) not in SINGLE_TAG) for name, cells in found)
    tags, spaced, tag_stats = parse_tags(candidates, len(batch), separator)
    stats.tag_stats += tag_stats
    return {"tags": tags, SPACED: pa.array(spaced)}


def records_of(
    separator: str | None, batch: pa.RecordBatch, columns: Columns, stats: ReadStats
) -> pa.Table:
    """Return the page columns, those for deduplication and joining tags, and carried ones."""
    records = {"id": ids_of(batch, columns), "text": text_of(batch, columns)}
    records |= tags_of(batch, columns, separator, stats)
    records |= _labels_of(batch, columns.roles["label"])
    records[URL] = first_name(batch, (*columns.roles["url"], DOCUMENT_ID))
    languages = first_name(batch, (*columns.roles["language"], LANGUAGE))
    records[LANGUAGE] = map_distinct(code_of, languages, pa.string())
    for name, role in (USER, "user"), (CAPTURED, "captured"):
        records[name] = first_name(batch, columns.roles[role])
    records |= {SOURCE: batch[SOURCE], POSITION: batch[POSITION], IS_DOCUMENT: is_document(batch)}
    # Documents have a text and an id, whatever those are called in the tables beside them.
    of_documents = {*itertools.chain(*columns.text), *columns.roles["id"]}
    for name in set(columns.named) - set(columns.carried):
        if find(batch, [name]) or (name in of_documents and DOCUMENT in batch.schema.names):
            stats.note_column(name, pa.null())
    for name in columns.carried:
        if (cells := _carried(batch, name)) is not None:
            records[name] = as_vectors(cells) if name in columns.requested else cells
            stats.note_column(name, records[name].type)
    return pa.table(records)


def _carried(batch: pa.RecordBatch, name: str) -> pa.Array | None:
    """Return one input column. Small files share a batch, and may each spell its name their way."""
    found = next(filter(None, (find(batch, [source]) for source in sources_of(name))), [])
    columns = [as_plain(cells) for _, cells in found]
    if len(columns) < 2:
        return next(iter(columns), None)
    if np.max(sum(np.asarray(cells.is_valid()) for cells in columns)) > 1:
        if found[0][0] == name and not any(is_repeated_heading(spelt) for spelt, _ in found):
            return columns[0]
        names = " and ".join(repr(spelt) for spelt, _ in found)
        raise MvlibError(f"{batch[SOURCE][0]} has the columns {names}. Rename all but one.")
    schema = pa.schema({name: common_type([cells.type for cells in columns])})
    alike = (conform(pa.table({name: cells}), schema)[name] for cells in columns)
    return pc.coalesce(*alike).combine_chunks()


def _find_groups(batch: pa.RecordBatch, names: Names) -> Iterator[list[tuple[str, pa.Array]]]:
    """Yield the columns that `find` gives, grouping those with duplicate headings."""
    for found in (find(batch, [name]) for name in names):
        are_duplicates = any(is_repeated_heading(spelt) for spelt, _ in found)
        yield from [found] if are_duplicates else ([column] for column in found)


def _find_lists(batch: pa.RecordBatch, names: Names) -> Iterator[tuple[str, pa.Array]]:
    """Yield the columns from `find`, with duplicates (as Jira writes labels) in one list."""
    for group in _find_groups(batch, names):
        if len(group) == 1:
            yield group[0]
        else:
            lists = (map_distinct(_split_labels, as_text(c, ","), TAG_LIST) for _, c in group)
            yield group[0][0], functools.reduce(extended, lists)


def _labels_of(batch: pa.RecordBatch, names: Names) -> dict[str, pa.Array]:
    single, several = [pa.nulls(len(batch), pa.string())], []
    for name, cells in _find_lists(batch, names):
        if is_flat_list(cells.type):
            rows, items = exploded(as_lists(cells).cast(TAG_LIST))
            several.append(tag_lists(rows, _composed(items), len(batch)))
        elif canonical(name) in LABELS:
            several.append(map_distinct(_split_labels, _composed(as_names(cells)), TAG_LIST))
        else:
            single.append(_composed(as_names(cells)))
    label = pc.coalesce(*single)
    alone = pa.ListArray.from_arrays(np.arange(len(label) + 1), label, mask=label.is_null())
    labels = pc.coalesce(*several, alone)
    lengths, nothing = pc.list_value_length(labels), pa.scalar(None, TAG_LIST)
    only = pc.list_element(pc.if_else(pc.equal(lengths, 1), labels, nothing), 0)
    labels = pc.if_else(pc.equal(lengths, 0), nothing, labels)
    return {"label": pc.coalesce(label, only), "labels": labels}


def _composed(labels: pa.Array) -> pa.Array:
    """Normalise labels to NFC, so that two ways to type an accent give one label."""
    return map_distinct(functools.partial(unicodedata.normalize, "NFC"), labels, pa.string())


def _split_labels(cell: str) -> list[str]:
    return list(filter(None, map(str.strip, split_cell(cell))))
