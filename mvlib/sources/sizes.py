"""An estimate of the input's size once it is unpacked, which decides the engine and the blocks."""

import heapq
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import pyarrow.parquet as pq

from mvlib.sources.listing import InputFile
from mvlib.sources.streams import BUFFER_BYTES, FILE_FAULTS, decompressor_of

FILES_SAMPLED = 4
SAMPLE_BYTES, MAX_UNPACKED_BYTES = 2**20, 2**29
SAMPLE_ROWS = 64


def unpacked_bytes(files: Sequence[InputFile]) -> int:
    """Scale the files' total size by how far the starts of the largest ones unpack."""
    largest = heapq.nlargest(FILES_SAMPLED, files, key=lambda file: file.size)
    ratio = sum(map(_unpacked_size, largest)) / max(sum(file.size for file in largest), 1)
    return int(ratio * sum(file.size for file in files))


@lru_cache(maxsize=4 * FILES_SAMPLED)  # the engine and the blocks are chosen by the same files
def _unpacked_size(file: InputFile) -> float:
    # Faults are left for the real reading to report.
    with suppress(*FILE_FAULTS), file.location.open() as raw:
        head = raw.read_at(8, 0)
        if head.startswith(b"PAR1"):
            # The footer's sizes would count a repeated text once.
            parquet = pq.ParquetFile(raw, buffer_size=SAMPLE_BYTES, pre_buffer=False)
            for rows in parquet.iter_batches(SAMPLE_ROWS, use_threads=False):
                return max(file.size, rows.nbytes * parquet.metadata.num_rows / len(rows))
        elif decompress := decompressor_of(head):
            sample = io.BytesIO(raw.read_at(SAMPLE_BYTES, 0))
            stream, n_bytes = decompress(io.BufferedReader(sample)), 0
            with suppress(EOFError):  # where the sample cuts the file
                while n_bytes < MAX_UNPACKED_BYTES and (piece := stream.read(BUFFER_BYTES)):
                    n_bytes += len(piece)
            return max(file.size, file.size * n_bytes / sample.tell())
    return file.size
