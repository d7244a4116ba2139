"""Hugging Face's ClassLabel columns, which store numbers and keep the names in the schema."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.utils.arrow import is_list, list_starts


def with_class_names(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Replace each class number by its name. The number -1 stands for no label."""
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = about.get("info", {}).get("features") or {}
    for place, column in enumerate(batch.schema.names):
        if names := _class_names(features.get(column)):
            batch = batch.set_column(place, column, _named(batch[place], pa.array(names)))
    return batch


def _class_names(feature: Any) -> list[str] | None:
    match feature:
        case {"_type": "ClassLabel", "names": names}:
            return names
        case {"feature": item} | [item]:  # a list of labels
            return _class_names(item)
    return None


def _named(numbers: pa.Array, names: pa.Array) -> pa.Array:
    if is_list(numbers.type):
        starts, items = pa.array(list_starts(numbers), pa.int32()), _named(numbers.flatten(), names)
        return pa.ListArray.from_arrays(starts, items, mask=numbers.is_null())
    # The schema outlives changes made in other tools, and then no longer describes the column.
    if not pa.types.is_integer(numbers.type) or (pc.max(numbers).as_py() or 0) >= len(names):
        return numbers
    return names.take(pc.if_else(pc.less(numbers, 0), None, numbers))
