"""A user's own Spark session: its DataFrames as shards, and its file systems."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import SparkContext, StorageLevel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, UserDefinedType

from mvlib.engine.keys import count_blocks, group_rows
from mvlib.engine.launch import JAVA_VERSIONS
from mvlib.engine.shards import Shards
from mvlib.engine.spark import ONE_BY_ONE, SparkEngine, SparkShards
from mvlib.errors import MvlibError
from mvlib.utils.arrow import from_bytes, is_list, is_string, to_bytes
from mvlib.utils.ranking import ranks_among_equals

KEY = "mvlib key"


class _Size(NamedTuple):
    """How much some of a frame's batches hold."""

    n_batches: int = 0
    n_rows: int = 0
    n_bytes: int = 0
    schema: pa.Schema | None = None

    def merged(self, other: "_Size") -> "_Size":
        counts = (ours + theirs for ours, theirs in zip(self[:3], other[:3], strict=True))
        return _Size._make([*counts, self.schema or other.schema])


def type_of(frame: DataFrame, column: str) -> DataType:
    if column not in frame.columns:
        raise MvlibError(f"The DataFrame has no column {column!r}, only {frame.columns}.")
    return frame.schema[column].dataType


def frame_column(frame: DataFrame, name: str) -> Column:
    """Refer to a column of any name. A Vector becomes Spark's struct of it."""
    is_vector, column = isinstance(type_of(frame, name), UserDefinedType), quoted(name)
    return F.unwrap_udt(column) if is_vector else column


def quoted(name: str) -> Column:
    return F.col(f"`{name.replace('`', '``')}`")


def shard_frame(frame: DataFrame, columns: dict[str, Column]) -> Shards[pa.Table]:
    """Shard these columns of the frame, under the given names, with keys for `keys_of`.

    A row's key is a hash of those columns. It decides the row's block and its place there, so
    the frame's partitions and order decide nothing.
    """
    engine = SparkEngine(frame.sparkSession.sparkContext)
    # mapInArrow takes no name with a dot, and Spark hashes no map.
    picked = frame.select(_picked(frame, columns)).toDF(*map(str, range(len(columns))))
    hashed = (picked[n].cast("string") if "map<" in kind else n for n, kind in picked.dtypes)
    keyed, names = picked.withColumn(KEY, F.xxhash64(*hashed)), [*columns, KEY]
    rows = keyed.mapInArrow(partial(_as_bytes, names), "batch binary").rdd
    # Each batch is a record of its own: a whole partition may exceed Spark's 2 GB for one.
    batches = rows.mapPartitionsWithIndex(_numbered_tables)._reserialize(ONE_BY_ONE)
    batches.persist(StorageLevel.MEMORY_AND_DISK_DESER)
    try:
        with engine.action():
            size = batches.values().map(_measure).fold(_Size(), _Size.merged)
        if not size.n_rows:
            raise MvlibError("The DataFrame has no rows to fit a model to.")
        n_blocks = count_blocks(size.n_bytes)
        as_read = SparkShards(engine, batches, size.n_batches)
        return as_read.regroup(_scatter, partial(_merge, size.schema), n_blocks, n_blocks)
    finally:
        batches.unpersist()


def computed_column(
    frame: DataFrame,
    columns: dict[str, Column],
    result_type: DataType | str,
    function: Callable[..., pa.Array | pa.Table],
    *shared: Any,
) -> Column:
    """Return a column of `function(table of columns, *shared)`; a table gives a struct.

    The frame's other columns never leave the JVM.
    """
    import pandas as pd
    from pyspark.sql.pandas.types import to_arrow_schema

    picked = _picked(frame, columns)
    schema = to_arrow_schema(frame.select(picked).schema)
    # The column may be evaluated at any later time, so Spark's cleaner frees this, not we.
    model = frame.sparkSession.sparkContext.broadcast(shared)

    def compute(rows: pd.DataFrame) -> pd.Series:
        table = pa.Table.from_pandas(rows, schema, preserve_index=False)
        return function(table, *model.value).to_pandas()

    return F.pandas_udf(compute, result_type)(F.struct(*picked))  # type: ignore[call-overload]


def replace_folder(context: SparkContext, draft: str, target: str) -> None:
    """Move a finished `draft` over `target`, on whichever of Hadoop's file systems they are."""
    jvm: Any = context._jvm
    old, new = jvm.org.apache.hadoop.fs.Path(target), jvm.org.apache.hadoop.fs.Path(draft)
    files = old.getFileSystem(context._jsc.hadoopConfiguration())
    files.delete(old, True)
    if not files.rename(new, old):
        raise MvlibError(f"Cannot move the saved model from {draft} to {target}. Move it by hand.")


def _check_arrow(context: Any) -> None:
    """Refuse a Java on which Spark starts, but then fails to pass Arrow batches."""
    java = context._jvm.System.getProperty("java.specification.version").split(".")[-1]
    if context.version.startswith("3.") and int(java) > max(JAVA_VERSIONS[3]):
        raise MvlibError(
            f"Arrow fails in Spark {context.version} on Java {java}. Use Java 17, or Spark 4."
        )


def _picked(frame: DataFrame, columns: dict[str, Column]) -> list[Column]:
    _check_arrow(frame.sparkSession.sparkContext)
    return [column.alias(name) for name, column in columns.items()]


def _as_bytes(names: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Serialise each batch, so that one Row carries it into the RDD."""
    for batch in batches:
        yield pa.record_batch({"batch": [to_bytes(batch.rename_columns(names)).to_pybytes()]})


def _numbered_tables(partition: int, rows: Iterable[Any]) -> Iterator[tuple[Any, pa.Table]]:
    return (((partition, number), from_bytes(row.batch)) for number, row in enumerate(rows))


def _measure(table: pa.Table) -> _Size:
    return _Size(1, len(table), sum(map(_content_bytes, table.columns)), table.schema)


def _content_bytes(column: Any) -> int:
    """Measure a column in a way that, unlike `nbytes`, does not depend on its batches."""
    if pa.types.is_struct(column.type):
        return sum(map(_content_bytes, column.flatten()))
    if is_list(column.type):
        return _content_bytes(pc.list_flatten(column))
    if is_string(column.type):
        return pc.sum(pc.binary_length(column), min_count=0).as_py()
    return 4 * len(column)


def _scatter(table: pa.Table, n_blocks: int) -> Iterator[tuple[int, pa.Table]]:
    for block, rows in group_rows(keys_of(table), n_blocks):
        yield block, table.take(rows)


def _merge(schema: pa.Schema, pieces: list[pa.Table]) -> pa.Table:
    """Sort a block. Copies of a row get distinct keys, or a sample would take all or none."""
    block = pa.concat_tables(pieces or [schema.empty_table()]).sort_by(KEY)
    keys = block[KEY].to_numpy()
    return block.set_column(schema.get_field_index(KEY), KEY, [keys + ranks_among_equals(keys)])


def keys_of(block: pa.Table) -> np.ndarray:
    return block[KEY].to_numpy().view(np.uint64)
