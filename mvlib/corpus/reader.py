"""A split of files in any formats, as a stream of Arrow batches. Runs on the executors."""

from collections.abc import Iterator, Sequence
from importlib import import_module

import pyarrow as pa

from mvlib.corpus.cells import column_of
from mvlib.corpus.columns import Columns
from mvlib.corpus.detect import format_of
from mvlib.corpus.ledger import Ledger
from mvlib.corpus.reading import DamagedFile, Part, Reading, Row
from mvlib.corpus.records import MADE_UP_ID, POSITION, SOURCE
from mvlib.settings.corpus import InputSettings

BATCH_BYTES = 2**24
BYTES_PER_ROW = 200  # what Python spends on a row beside its text
NO_PAGES = "file of another type"


def read_split(
    split: Sequence[Part], settings: InputSettings, columns: Columns, ledger: Ledger
) -> Iterator[pa.RecordBatch]:
    """Batches of the wanted columns, in the files' order. Small files share a batch."""
    rows: list[dict] = []
    size = 0
    for part in split:
        file, partition = part.file, part.file.partition
        for record in read_part(Reading(part, settings, columns, ledger)):
            if isinstance(record, Row):
                position = record.position
                made_up_id = f"{file.label}:{position}" if position else file.label
                place = {SOURCE: str(file), POSITION: position, MADE_UP_ID: made_up_id}
                rows.append(partition | record.cells | place)
                size += record.size + BYTES_PER_ROW
            if rows and (size > BATCH_BYTES or not isinstance(record, Row)):
                yield _batch(rows, columns)
                rows, size = [], 0
            if not isinstance(record, Row):
                yield record
    if rows:
        yield _batch(rows, columns)


def read_part(reading: Reading) -> Iterator[Row | pa.RecordBatch]:
    """The records of one part, counted, and with every fault of the file put in users' terms."""
    try:
        name = format_of(reading.file, reading.settings)
        if name is None:
            reading.reject(None, NO_PAGES)
            return
        # Imported on demand: counting Parquet should not wait for the HTML parser to load.
        for record in import_module(f"mvlib.corpus.formats.{name}").read(reading):
            reading.ledger.records += 1 if isinstance(record, Row) else len(record)
            yield record
    except DamagedFile as fault:
        reading.damaged(fault.position, str(fault))
    except UnicodeError as fault:
        reading.damaged(None, f"{fault}; name the file's encoding with --encoding")
    except (OSError, pa.ArrowInvalid) as fault:
        reading.damaged(None, str(fault).splitlines()[0])


def _batch(rows: list[dict], columns: Columns) -> pa.RecordBatch:
    names = {name: None for row in rows for name in row}
    wanted = (name for name in names if name.startswith("mvlib:") or columns.wants(name))
    cells = {name: column_of([row.get(name) for row in rows]) for name in wanted}
    return pa.record_batch(cells | {POSITION: cells[POSITION].cast(pa.int64())})
