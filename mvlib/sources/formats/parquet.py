"""Parquet files, of which only the wanted columns are decoded."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mvlib.sources.cells import with_timestamps
from mvlib.sources.formats.class_labels import with_class_names
from mvlib.sources.formats.context import Damage, ReadContext, RowBatch

BATCH_BYTES = 2**23
BUFFER_BYTES = 2**20
# Sizes in the footer count a repeated text once, so they alone cannot bound a batch.
MAX_BATCH_ROWS = 8192


def read(context: ReadContext) -> Iterator[RowBatch]:
    """Read the row groups whose middle row, as a share of all rows, falls in the part's range."""
    file, part = context.file, context.part
    with file.location.open() as stream:
        try:
            parquet = pq.ParquetFile(
                stream,
                buffer_size=max(BUFFER_BYTES, file.location.store.buffer_bytes),
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # nanoseconds would wrap after the year 2262
            )
            context.check_columns(names := parquet.schema_arrow.names)
        except (pa.ArrowInvalid, Damage):
            if part.start:
                return  # a fault of the whole file, which its first part reports
            raise
        wanted = list(filter(context.columns.wants, dict.fromkeys(names)))
        instants = _int96_columns(parquet)
        end = 0
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            done, end = end, end + group.num_rows
            middle = (done + end) * file.size // (2 * parquet.metadata.num_rows + 1)
            if not (group.num_rows and part.start <= middle < (part.stop or file.size)):
                continue
            n_rows = 1 + BATCH_BYTES * group.num_rows // (group.total_byte_size + 1)
            n_rows = min(n_rows, MAX_BATCH_ROWS)
            for batch in parquet.iter_batches(n_rows, [number], wanted, use_threads=False):
                batch = with_class_names(_in_utc(batch, instants), parquet.schema_arrow)
                yield RowBatch(done + 1 + np.arange(len(batch)), batch)
                done += len(batch)


def _int96_columns(parquet: pq.ParquetFile) -> set[str]:
    """Name the columns with Spark's and Hive's timestamps, which are in UTC without saying so."""
    leaves = (parquet.schema.column(number) for number in range(len(parquet.schema)))
    return {leaf.path.partition(".")[0] for leaf in leaves if leaf.physical_type == "INT96"}


def _in_utc(batch: pa.RecordBatch, names: set[str]) -> pa.RecordBatch:
    for place, field in enumerate(batch.schema):
        if field.name in names:
            kind = with_timestamps(field.type, lambda kind: pa.timestamp(kind.unit, "UTC"))
            batch = batch.set_column(place, field.name, batch[place].cast(kind))
    return batch
