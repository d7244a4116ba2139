"""The reader that turns a split of files, in any formats, into Arrow batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Engine, ThreadEngine
from mvlib.settings.sources import InputSettings
from mvlib.sources.cells import column_of
from mvlib.sources.column_usage import check_body, note_columns
from mvlib.sources.columns import BODY, Columns, canonical, unique_headings
from mvlib.sources.detect import format_of, named_format
from mvlib.sources.formats import FORMATS
from mvlib.sources.formats.context import Part, ReadContext, Row, RowBatch
from mvlib.sources.listing import InputFile
from mvlib.sources.read_stats import OTHER_TYPE, ReadStats
from mvlib.sources.records import DOCUMENT, FOLDER, INTERNAL, MADE_UP_ID, POSITION, SOURCE

BATCH_BYTES = 2**24
BYTES_PER_ROW = 400  # what Python spends on a row beside its text
FILES_TRIED_EARLY = 8
ROWS_SAMPLED = 200
WORTH_A_PROCESS_BYTES = 2**24


@dataclass(frozen=True)
class Reader:
    """A reader of any split. It is small and picklable, so that executors can share it."""

    settings: InputSettings
    columns: Columns
    in_subprocess: bool = False

    def for_engine(self, engine: Engine, files: Sequence[InputFile]) -> "Reader":
        """Return a reader that uses subprocesses where the GIL would keep threads on one core."""
        slow = {name for name, kind in FORMATS.items() if kind.holds_gil}
        n_bytes = sum(file.size for file in files if named_format(file, self.settings) in slow)
        has_threads = isinstance(engine, ThreadEngine) and engine.cores > 1
        return replace(self, in_subprocess=has_threads and n_bytes > WORTH_A_PROCESS_BYTES)

    def check_files(self, files: Sequence[InputFile]) -> None:
        """Raise the errors that file names and first records reveal, before an engine starts."""
        for file in files:
            named_format(file, self.settings)
        for file in files[:FILES_TRIED_EARLY]:
            first = next(self._first_records(file), None)
            if first and self._may_miss_body(first):
                check_body(file, self._sample(file), self.columns)

    def batches(self, split: Sequence[Part], stats: ReadStats) -> Iterator[pa.RecordBatch]:
        """Yield the wanted columns in the files' order. Small files share a batch."""
        batches: Iterable[pa.RecordBatch] = self._batches(split, stats)
        if self.in_subprocess:
            batches, its_stats = in_own_process(self._read_whole, split)
            stats.add(its_stats)
        for batch in batches:
            note_columns(batch, self.columns, stats)
            yield batch

    def with_every_column(self) -> "Reader":
        return replace(self, columns=replace(self.columns, everything=True))

    def _may_miss_body(self, first: Row | RowBatch) -> bool:
        """Return whether the text is sought under the usual names, and no body column is there."""
        has_body = any(canonical(name) in (*BODY, DOCUMENT) for name in first.names)
        return BODY in self.columns.text and not has_body

    def _sample(self, file: InputFile) -> pa.RecordBatch:
        """Return the file's first rows, with every column."""
        reader = self.with_every_column()
        rows = []
        for record in itertools.islice(reader._first_records(file), ROWS_SAMPLED):
            if isinstance(record, RowBatch):
                return record.cells[:ROWS_SAMPLED]
            rows.append(record.cells | {POSITION: record.position})
        return reader._batch_of(rows)

    def _batches(self, split: Sequence[Part], stats: ReadStats) -> Iterator[pa.RecordBatch]:
        rows: list[dict[str, Any]] = []
        size, wants_folder = 0, self.columns.knows(FOLDER)
        for part in split:
            source, partition = str(part.file), part.file.partition
            folder = {FOLDER: part.file.location.parent.base_name} if wants_folder else {}
            of_documents = partition | folder
            context = ReadContext(part, self.settings, self.columns, stats)
            for record in self._records(context):
                if isinstance(record, Row):
                    implied = of_documents if DOCUMENT in record.cells else partition
                    label, position = context.label, record.position
                    made_up_id = f"{label}:{position}" if position else label
                    place = {SOURCE: source, POSITION: position, MADE_UP_ID: made_up_id}
                    rows.append(implied | record.cells | place)
                    size += record.size + BYTES_PER_ROW
                if rows and (size > BATCH_BYTES or isinstance(record, RowBatch)):
                    yield self._batch_of(rows)
                    rows, size = [], 0
                if isinstance(record, RowBatch):
                    implied = of_documents if DOCUMENT in record.names else partition
                    implied, has_ids = implied | {SOURCE: source}, bool(self.columns.roles)
                    # A row's place is needed only for its id.
                    yield _with_places(record, implied, context.label) if has_ids else record.cells
        if rows:
            yield self._batch_of(rows)

    def _read_whole(self, split: Sequence[Part]) -> tuple[list[pa.RecordBatch], ReadStats]:
        stats = ReadStats()
        return list(self._batches(split, stats)), stats

    def _first_records(self, file: InputFile) -> Iterator[Row | RowBatch]:
        return self._records(ReadContext(Part(file), self.settings, self.columns))

    def _records(self, context: ReadContext) -> Iterator[Row | RowBatch]:
        with context.guarded():
            name, stats = format_of(context.file, self.settings), context.stats
            if name is None:
                context.reject(None, OTHER_TYPE)
                return
            # Imported on demand: counting Parquet should not wait for the HTML parser to load.
            for record in import_module(f"mvlib.sources.formats.{name}").read(context):
                stats.records += 1 if isinstance(record, Row) else len(record.positions)
                yield record

    def _batch_of(self, rows: list[dict[str, Any]]) -> pa.RecordBatch:
        names = {name: None for row in rows for name in row}
        wanted = (name for name in names if name.startswith(INTERNAL) or self.columns.wants(name))
        cells = {name: column_of([row.get(name) for row in rows]) for name in wanted}
        return pa.record_batch(cells | {POSITION: cells[POSITION].cast(pa.int64())})


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    # Unlike multiprocessing's, these processes do not run the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def _with_places(records: RowBatch, implied: dict[str, str | None], label: str) -> pa.RecordBatch:
    batch = records.cells.rename_columns(unique_headings(records.names))
    positions = pa.array(records.positions)
    for name, value in implied.items():
        if name not in batch.schema.names:
            batch = batch.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
    ids = pc.binary_join_element_wise(label, positions.cast(pa.string()), ":")
    return batch.append_column(POSITION, positions).append_column(MADE_UP_ID, ids)
