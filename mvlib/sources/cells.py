"""Conversion of columns of any type to the types that pages have."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.errors import MvlibError
from mvlib.utils.arrow import is_list, is_string, list_starts

# A count, also as a spreadsheet saves one: 1200, 1200.0, 1.2E+03.
COUNT = r"\d{1,18}(?:\.0*)?|\d(?:\.\d{1,9})?[eE]\+?(?:0?\d|1[0-7])"
# Holds values of any shapes side by side, so that one odd row does not change the others.
MIXED = pa.opaque(pa.large_string(), "json", "mvlib")
STRING_LIST = pa.large_list(pa.large_string())


def column_of(values: list[Any]) -> pa.Array:
    """Return Python values as an array, of strings or MIXED if they share no Arrow type."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):
        if not any(isinstance(value, list | dict | np.ndarray) for value in values):
            return pa.array(map(spell, values), pa.large_string())
        return pa.array([None if value is None else _as_json(value) for value in values], MIXED)


def values_of(column: pa.Array) -> list[Any]:
    """Return a column's Python values. This is the inverse of `column_of`."""
    values = column.to_pylist()
    return [value and json.loads(value) for value in values] if column.type == MIXED else values


def is_flat_list(kind: pa.DataType) -> bool:
    return is_list(kind) and not pa.types.is_nested(kind.value_type)


def as_strings(column: pa.Array) -> pa.Array:
    """Convert to large strings. A whole number reads the same whether stored as 7 or 7.0."""
    if not pa.types.is_floating(column.type) and column.type != MIXED:
        with suppress(pa.ArrowException):  # nested values, or bytes that are not UTF-8
            return column.cast(pa.large_string())
    return pa.array(map(spell, values_of(column)), pa.large_string())


def as_plain(column: pa.Array) -> pa.Array:
    """Convert to a type that combines with other files' types, and that Spark can read back."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.string_view(), MIXED):
        return as_strings(column)
    with suppress(pa.ArrowInvalid):  # nanoseconds stay where they are in use
        return column.cast(with_timestamps(column.type, lambda kind: pa.timestamp("us", kind.tz)))
    return column


def with_timestamps(kind: pa.DataType, change: Callable[[Any], pa.DataType]) -> pa.DataType:
    """Return the type with `change` applied to each of its timestamps, nested ones too."""
    if "timestamp" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([part.with_type(with_timestamps(part.type, change)) for part in kind])
    if is_list(kind):
        return pa.list_(with_timestamps(kind.value_type, change))
    return change(kind) if pa.types.is_timestamp(kind) else kind


def as_names(column: pa.Array) -> pa.Array:
    """Convert to trimmed strings, with nulls for blanks."""
    return empty_to_null(pc.utf8_trim_whitespace(as_strings(column))).cast(pa.string())


def as_text(column: pa.Array, joint: str = "\n") -> pa.Array:
    """Convert to large strings, joining the items of each list."""
    if is_flat_list(column.type):
        return pc.binary_join(as_lists(column), large(joint))
    if column.type == MIXED:
        cells = (cell if isinstance(cell, list) else [cell] for cell in values_of(column))
        texts = (joint.join(filter(None, map(spell, cell))) or None for cell in cells)
        return pa.array(texts, pa.large_string())
    return as_strings(column)


def as_lists(column: pa.Array) -> pa.Array:
    """Convert flat lists to lists of strings, without their missing items."""
    lists = column.cast(STRING_LIST)
    is_there = ~np.asarray(column.flatten().is_null(nan_is_null=True))
    if is_there.all():
        return lists
    items = lists.flatten().filter(is_there)
    return pa.LargeListArray.from_arrays(list_starts(lists, is_there), items, mask=lists.is_null())


def as_vectors(column: pa.Array) -> pa.Array:
    """Parse the cells as lists of numbers, if all are printed Python or NumPy lists."""
    if not is_string(column.type):
        return column
    cells = as_names(column)
    if not pc.all(pc.match_substring_regex(cells, r"(?s)^\[.*\]$")).as_py():
        return column
    numbers = as_names(pc.replace_substring_regex(cells, r"np\.\w+\(|[\[\](),]", " "))
    try:
        return pc.utf8_split_whitespace(numbers).cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        return column


def as_integers(column: pa.Array) -> pa.Array:
    """Convert strings that match COUNT to exact integers."""
    return column.cast(pa.decimal128(38, 9)).cast(pa.int64(), safe=False)


def aggregated(table: pa.Table, keys: list[str], function: str) -> pa.Table:
    """Group by the keys, and take the "sum" or "max" of each group's `count`."""
    groups = table.group_by(keys, use_threads=False).aggregate([("count", function)])
    # Its chunks are slices of one buffer, and Spark would pickle the whole of that for each.
    return groups.combine_chunks().rename_columns({f"count_{function}": "count"})


def large(text: str | None) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def empty_to_null(strings: pa.Array) -> pa.Array:
    is_empty = pc.equal(pc.binary_length(strings), 0)
    return pc.if_else(is_empty, pa.scalar(None, strings.type), strings)


def common_type(kinds: Sequence[pa.DataType]) -> pa.DataType:
    """Return a type that holds all of these, falling back on strings."""
    if any(map(pa.types.is_decimal, kinds)) and any(map(pa.types.is_floating, kinds)):
        return pa.large_string()
    schemas = [pa.schema({"column": kind}) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def storable(kind: pa.DataType) -> pa.DataType:
    """Return a type that Parquet can hold. Records without fields are kept as JSON."""

    def has_empty_struct(kind: pa.DataType) -> bool:
        inner = (kind.field(number).type for number in range(kind.num_fields))
        return kind == pa.struct([]) or any(map(has_empty_struct, inner))

    return pa.large_string() if has_empty_struct(kind) else kind


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Cast the table to the schema, with nulls for the columns that it lacks."""

    def column(name: str, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
        if name not in table.column_names:
            return pa.nulls(len(table), kind)
        if kind == pa.large_string():
            return pa.chunked_array(map(as_strings, table[name].chunks), kind)
        try:
            return table[name].cast(kind)
        except pa.ArrowInvalid as error:
            raise MvlibError(
                f"The column {name!r} is {table[name].type} in some rows and {kind} in others, and "
                f"no one type holds both exactly ({error}). Save it with one type, or as text."
            ) from None

    return pa.table([column(field.name, field.type) for field in schema], schema=schema)


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate tables, whatever columns and types each has."""
    schemas = list({table.schema: None for table in tables})
    if len(schemas) == 1:
        return pa.concat_tables(tables)
    kinds: dict[str, list[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            kinds.setdefault(field.name, []).append(field.type)
    schema = pa.schema({name: common_type(found) for name, found in kinds.items()})
    return pa.concat_tables(conform(table, schema) for table in tables)


def spell(value: Any) -> str | None:
    """Return any value as a string, or None if it is missing."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    # JSON can hold half of a surrogate pair, as in a tweet cut short; UTF-8 cannot.
    return str(value).encode(errors="replace").decode()


def _as_json(value: Any) -> str:
    return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
