"""The size of the input, and its division into about equal tasks, on which no result depends."""

import heapq
import io
import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TypeAlias

import pyarrow.parquet as pq

from mvlib.engine import Engine, Shards
from mvlib.settings.sources import InputSettings
from mvlib.sources.detect import named_format
from mvlib.sources.formats.context import Part
from mvlib.sources.listing import InputFile
from mvlib.sources.streams import BUFFER_BYTES, FILE_FAULTS, decompressor_of, open_bytes

Split: TypeAlias = list[Part]

MIN_SPLIT_BYTES = 2**20
MAX_SPLIT_BYTES = 2**29
# Opening a file costs about as much as reading this many bytes.
OPEN_COST_BYTES = 2**15
# A file is cut finer than a split, so that the splits come out even.
PARTS_PER_SPLIT = 4
FILES_SAMPLED = 4
SAMPLE_ROWS = 64


def plan_splits(
    engine: Engine, files: Sequence[InputFile], settings: InputSettings
) -> Shards[Split]:
    """Divide the files, in order, into a whole number of splits per core."""
    total = sum(file.size + OPEN_COST_BYTES for file in files)
    rounds = math.ceil(total / (engine.cores * MAX_SPLIT_BYTES))
    n_splits = min(rounds * engine.cores, math.ceil(total / MIN_SPLIT_BYTES))
    part_bytes = max(MIN_SPLIT_BYTES, total // (n_splits * PARTS_PER_SPLIT))
    parts = [part for file in files for part in _cut(file, part_bytes, settings)]
    by_line = [p for p in parts if p.stop and named_format(p.file, settings) != "parquet"]
    if by_line:
        aligned = _align(engine, _pack(by_line, n_splits))
        parts = [aligned.get((str(part.file), part.start), part) for part in parts]
    return engine.distribute(_pack(parts, n_splits))


def _cut(file: InputFile, part_bytes: int, settings: InputSettings) -> list[Part]:
    n_parts = math.ceil(file.size / part_bytes)
    if n_parts < 2 or not _can_cut(file, settings):
        return [Part(file)]
    edges = [file.size * n // n_parts for n in range(n_parts + 1)]
    return [Part(file, start, stop) for start, stop in itertools.pairwise(edges)]


def _can_cut(file: InputFile, settings: InputSettings) -> bool:
    """Return whether the file is Parquet, or is uncompressed with one record on each line."""
    name = named_format(file, settings)
    if name == "parquet":
        return True
    if file.is_compressed or not (name == "json" or (name == "text" and settings.lines)):
        return False
    with file.location.open() as stream:
        head = stream.read_at(BUFFER_BYTES, 0)
        if decompressor_of(head) or b"\0" in head or b"\n" not in head:  # a zero byte: UTF-16
            return False
    first = head[: head.index(b"\n")].strip()
    return name == "text" or (first.startswith(b"{") and first.endswith(b"}"))


def _pack(parts: Sequence[Part], n_splits: int) -> list[Split]:
    sizes = [(part.stop or part.file.size) - part.start + OPEN_COST_BYTES for part in parts]
    total = sum(sizes)
    splits: list[Split] = [[] for _ in range(n_splits)]
    for part, size, end in zip(parts, sizes, itertools.accumulate(sizes), strict=True):
        splits[(end - size // 2) * n_splits // total].append(part)
    return [split for split in splits if split]


def _align(engine: Engine, splits: list[Split]) -> dict[tuple[str, int], Part]:
    """Move the parts' edges to the starts of lines, and number those lines."""
    measured = itertools.chain(*engine.distribute(splits).collect(_measure_lines))
    aligned, line = {}, 1
    for part, (start, stop, n_lines) in zip(itertools.chain(*splits), measured, strict=True):
        line = line if part.start else 1
        aligned[str(part.file), part.start] = Part(part.file, start, stop, line)
        line += n_lines
    return aligned


def _measure_lines(split: Split) -> list[tuple[int, int, int]]:
    measures = []
    for file, *edges, _ in split:
        start, stop = (_next_line(file, edge) if edge else 0 for edge in edges)
        with open_bytes(file.location, start, stop) as stream:
            chunks = iter(lambda: stream.read(BUFFER_BYTES), b"")
            measures.append((start, stop, sum(chunk.count(b"\n") for chunk in chunks)))
    return measures


def _next_line(file: InputFile, offset: int) -> int:
    with open_bytes(file.location, offset) as stream:
        while piece := stream.readline(BUFFER_BYTES):
            offset += len(piece)
            if piece.endswith(b"\n"):
                break
    return offset


SAMPLE_BYTES, MAX_UNPACKED_BYTES = 2**20, 2**29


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
