"""Arrow's own files and streams: Feather, and what Hugging Face's `save_to_disk` writes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mvlib.corpus.formats.class_labels import with_class_names
from mvlib.corpus.formats.parquet import MAX_BATCH_ROWS
from mvlib.corpus.ledger import CACHED
from mvlib.corpus.reading import Batch, Reading

FILE_MAGIC = b"ARROW1\0\0"  # a file is this, a stream, and a footer


def read(reading: Reading) -> Iterator[Batch]:
    reading.unit = "row"
    if reading.file.location.base_name.startswith("cache-") and not reading.file.named:
        reading.reject(None, CACHED)  # `Dataset.map` leaves copies of the rows beside them
        return
    with reading.bytes() as stream:
        if stream.peek().startswith(FILE_MAGIC):
            stream.read(len(FILE_MAGIC))
        batches = pa.ipc.open_stream(stream)
        reading.check_columns(names := batches.schema.names)
        wanted, done = [n for n, name in enumerate(names) if reading.columns.wants(name)], 0
        for batch in batches:
            batch.validate(full=True)
            for start in range(0, len(batch), MAX_BATCH_ROWS):
                rows = batch.select(wanted).slice(start, MAX_BATCH_ROWS)
                yield Batch(done + 1 + np.arange(len(rows)), with_class_names(rows, batch.schema))
                done += len(rows)
