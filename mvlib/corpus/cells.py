"""Columns of any type, brought to the types that pages have."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# A count, also as a spreadsheet saves one: 1200, 1200.0, 1.2E+03.
COUNT = r"\d{1,18}(?:\.0*)?|\d(?:\.\d{1,9})?[eE]\+?(?:0?\d|1[0-7])"


def column_of(values: list[Any]) -> pa.Array:
    """An array of Python values. Where they share no Arrow type, they become strings."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):
        return pa.array(map(_spell, values), pa.large_string())


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def as_strings(column: pa.Array) -> pa.Array:
    """Large strings. Whole numbers read the same whether stored as 7 or as 7.0."""
    if pa.types.is_floating(column.type):
        numbers = [None if x != x else x for x in column.to_pylist()]
        return pa.array(map(_spell, numbers), pa.large_string())
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # nested values, or bytes that are not UTF-8
        return pa.array(map(_spell, column.to_pylist()), pa.large_string())


def as_plain(column: pa.Array) -> pa.Array:
    """The same values, in a layout whose rows Arrow can pick and combine with other files'."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return as_strings(column) if pa.types.is_string_view(column.type) else column


def as_names(column: pa.Array) -> pa.Array:
    """Trimmed strings, null where blank."""
    return empty_to_null(pc.utf8_trim_whitespace(as_strings(column))).cast(pa.string())


def as_text(column: pa.Array, joint: str = "\n") -> pa.Array:
    """Large strings; the items of a list are joined."""
    if is_list(column.type) and not pa.types.is_nested(column.type.value_type):
        return pc.binary_join(column.cast(pa.large_list(pa.large_string())), large(joint))
    return as_strings(column)


def as_counts(column: pa.Array) -> pa.Array:
    """Strings that match COUNT, as exact integers."""
    return column.cast(pa.decimal128(38, 9)).cast(pa.int64(), safe=False)


def large(text: str | None) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def empty_to_null(strings: pa.Array) -> pa.Array:
    is_empty = pc.equal(pc.binary_length(strings), 0)
    return pc.if_else(is_empty, pa.scalar(None, strings.type), strings)


def common_type(kinds: Sequence[pa.DataType]) -> pa.DataType:
    """The type that holds a column which differs between files; strings hold anything."""
    schemas = [pa.schema({"column": kind}) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns, in its types; null where the table has none."""

    def column(name: str, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
        if name not in table.column_names:
            return pa.nulls(len(table), kind)
        if kind == pa.large_string():
            return pa.chunked_array(map(as_strings, table[name].chunks), kind)
        return table[name].cast(kind, safe=False)

    return pa.table([column(field.name, field.type) for field in schema], schema=schema)


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables one below the other, whatever columns and types each has."""
    schemas = list({table.schema: None for table in tables})
    if len(schemas) == 1:
        return pa.concat_tables(tables)
    kinds: dict[str, list[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            kinds.setdefault(field.name, []).append(field.type)
    schema = pa.schema({name: common_type(found) for name, found in kinds.items()})
    return pa.concat_tables(conform(table, schema) for table in tables)


def _spell(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    # JSON can hold half of a surrogate pair, as in a tweet cut short; UTF-8 cannot.
    return str(value).encode(errors="replace").decode()
