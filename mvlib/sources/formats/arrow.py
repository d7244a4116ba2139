"""Arrow's own files and streams: Feather, and what Hugging Face's `save_to_disk` writes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mvlib.sources.formats.class_labels import with_class_names
from mvlib.sources.formats.context import ReadContext, RowBatch
from mvlib.sources.formats.parquet import MAX_BATCH_ROWS
from mvlib.sources.read_stats import CACHED

FILE_MAGIC = b"ARROW1\0\0"  # a file is this, a stream, and a footer


def read(context: ReadContext) -> Iterator[RowBatch]:
    context.unit = "row"
    if context.file.location.base_name.startswith("cache-") and not context.file.named:
        context.reject(None, CACHED)  # `Dataset.map` leaves copies of the rows beside them
        return
    with context.bytes() as stream:
        if stream.peek().startswith(FILE_MAGIC):
            stream.read(len(FILE_MAGIC))
        batches = pa.ipc.open_stream(stream)
        context.check_columns(names := batches.schema.names)
        wanted, done = [n for n, name in enumerate(names) if context.columns.wants(name)], 0
        for batch in batches:
            batch.validate(full=True)
            for start in range(0, len(batch), MAX_BATCH_ROWS):
                rows = batch.select(wanted).slice(start, MAX_BATCH_ROWS)
                rows = with_class_names(rows, batch.schema)
                yield RowBatch(done + 1 + np.arange(len(rows)), rows)
                done += len(rows)
