"""A batch of any table's rows, in the columns that pages have."""

import functools
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus.cells import (
    as_lists,
    as_names,
    as_plain,
    as_text,
    as_vectors,
    empty_to_null,
    is_flat_list,
    large,
)
from mvlib.corpus.columns import (
    BODY,
    LABELS,
    PAGE_COLUMNS,
    SINGLE_TAG,
    Columns,
    Names,
    canonical,
    find,
)
from mvlib.corpus.ledger import Ledger
from mvlib.corpus.tags import TAG_LIST, TagCells, exploded, split_cell, tag_lists
from mvlib.strings import map_distinct

INTERNAL = "mvlib:"
# Every batch that a reader yields has these, beside the file's own columns.
SOURCE = "mvlib:source"
POSITION = "mvlib:position"
MADE_UP_ID = "mvlib:id"
# Set by formats that have no columns of their own, so that --text-column does not apply to them.
DOCUMENT = "mvlib:text"
DOCUMENT_ID = "mvlib:url"
# Records carry these until repeats are settled and tags are joined.
URL, USER, CAPTURED, SPACED = "mvlib:link", "mvlib:user", "mvlib:captured", "mvlib:spaced"
IS_DOCUMENT = "mvlib:document"
JOINED_TAGS = "mvlib:tags"

PAGE_SCHEMA = pa.schema(
    zip(
        PAGE_COLUMNS, [pa.string(), pa.large_string(), TAG_LIST, pa.string(), TAG_LIST], strict=True
    )
)


def text_slots(batch: pa.RecordBatch, columns: Columns) -> tuple[Names, ...]:
    """In mvlib's own pages, a kept title is in the text already."""
    names = [name for name in batch.schema.names if columns.knows(name) or name in PAGE_COLUMNS]
    is_own = names[: len(PAGE_COLUMNS)] == PAGE_COLUMNS and BODY in columns.text
    return (("text",),) if is_own else columns.text


def text_of(batch: pa.RecordBatch, columns: Columns) -> pa.Array:
    """Each row's text, never null. A lone text column is passed on without a copy."""
    pieces = [_first_text(batch, slot) for slot in text_slots(batch, columns)]
    text = functools.reduce(_join_lines, filter(None, pieces), None)
    found = list(filter(None, [_first_text(batch, (DOCUMENT,)), text]))
    if not found:
        return pa.repeat(large(""), len(batch))
    return (found[0] if len(found) == 1 else pc.coalesce(*found)).fill_null("")


def _first_text(batch: pa.RecordBatch, names: Names) -> pa.Array | None:
    found = [as_text(cells) for _, cells in find(batch, names)]
    return pc.coalesce(*map(empty_to_null, found)) if len(found) > 1 else next(iter(found), None)


def _join_lines(above: pa.Array | None, below: pa.Array) -> pa.Array:
    if above is None:
        return below
    above, below = empty_to_null(above), empty_to_null(below)
    return pc.coalesce(pc.binary_join_element_wise(above, below, large("\n")), above, below)


def is_document(batch: pa.RecordBatch) -> pa.Array:
    """Whether each row is from a format that has no columns of its own."""
    has_any = DOCUMENT in batch.schema.names
    return batch[DOCUMENT].is_valid() if has_any else pa.repeat(False, len(batch))


def ids_of(batch: pa.RecordBatch, columns: Columns) -> pa.Array:
    return first_name(batch, (*columns.roles["id"], DOCUMENT_ID, MADE_UP_ID))


def first_name(batch: pa.RecordBatch, names: Names) -> pa.Array:
    """Each row's value in the first of these columns that has one, as a string."""
    found = [as_names(cells) for _, cells in find(batch, names)]
    return pc.coalesce(*found) if found else pa.nulls(len(batch), pa.string())


def tags_of(
    batch: pa.RecordBatch, columns: Columns, separator: str | None, ledger: Ledger
) -> dict[str, pa.Array]:
    tags = TagCells(len(batch), separator)
    for name, cells in find(batch, columns.roles["tags"]):
        tags.add(cells, holds_several=canonical(name) not in SINGLE_TAG)
    ledger.tag_cells += tags.counts
    return {"tags": tags.lists, SPACED: pa.array(tags.spaced)}


def records_of(
    separator: str | None, batch: pa.RecordBatch, columns: Columns, ledger: Ledger
) -> pa.Table:
    """The page columns, what is needed to settle repeats and join tags, and carried columns."""
    records = {"id": ids_of(batch, columns), "text": text_of(batch, columns)}
    records |= tags_of(batch, columns, separator, ledger)
    records |= _labels_of(batch, columns.roles["label"])
    for name, role in ((URL, "url"), (USER, "user"), (CAPTURED, "captured")):
        records[name] = first_name(batch, columns.roles[role])
    records |= {SOURCE: batch[SOURCE], POSITION: batch[POSITION], IS_DOCUMENT: is_document(batch)}
    for name in set(columns.named) - set(columns.carried):
        if find(batch, [name]) or DOCUMENT in batch.schema.names:
            ledger.note_column(name, pa.null())
    for name in columns.carried:
        for _, cells in find(batch, [name])[:1]:
            cells = as_plain(cells)
            records[name] = as_vectors(cells) if name in columns.requested else cells
            ledger.note_column(name, records[name].type)
    return pa.table(records)


def _labels_of(batch: pa.RecordBatch, names: Names) -> dict[str, pa.Array]:
    single, several = [pa.nulls(len(batch), pa.string())], []
    for name, cells in find(batch, names):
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
    """An accent may be typed in two ways, which must not make two labels."""
    return map_distinct(functools.partial(unicodedata.normalize, "NFC"), labels, pa.string())


def _split_labels(cell: str) -> list[str]:
    return list(filter(None, map(str.strip, split_cell(cell))))
