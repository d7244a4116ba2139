"""Parquet, decoding only the wanted columns."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mvlib.corpus.reading import Reading
from mvlib.corpus.records import MADE_UP_ID, POSITION, SOURCE
from mvlib.corpus.streams import BUFFER_BYTES

BATCH_BYTES = 2**23
# Sizes in the footer count a repeated text once, so they alone cannot bound a batch.
MAX_BATCH_ROWS = 8192


def read(reading: Reading) -> Iterator[pa.RecordBatch]:
    """The row groups whose middle, as a share of all rows, lies in the part's share of the file."""
    reading.unit = "row"
    file, part = reading.file, reading.part
    with file.location.filesystem.open_input_file(file.location.path) as stream:
        parquet = pq.ParquetFile(
            stream, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        names = parquet.schema_arrow.names
        reading.columns.check(file, [*names, *file.partition])
        wanted = list(filter(reading.columns.wants, names))
        end = 0
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            position, end = end + 1, end + group.num_rows
            middle = (position + end - 1) * file.size // (2 * parquet.metadata.num_rows + 1)
            if not (group.num_rows and part.start <= middle < (part.stop or file.size)):
                continue
            n_rows = min(
                MAX_BATCH_ROWS, BATCH_BYTES * group.num_rows // (group.total_byte_size + 1)
            )
            for batch in parquet.iter_batches(n_rows + 1, [number], wanted, use_threads=False):
                # Without an id among its roles, the reader has no use for a row's place.
                yield _with_places(batch, position, reading) if reading.columns.roles else batch
                position += len(batch)


def _with_places(batch: pa.RecordBatch, first: int, reading: Reading) -> pa.RecordBatch:
    file = reading.file
    positions = pa.array(np.arange(first, first + len(batch)))
    constants = {
        name: value for name, value in file.partition.items() if name not in batch.schema.names
    }
    for name, value in (constants | {SOURCE: str(file)}).items():
        batch = batch.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
    ids = pc.binary_join_element_wise(file.label, positions.cast(pa.string()), ":")
    return batch.append_column(POSITION, positions).append_column(MADE_UP_ID, ids)
