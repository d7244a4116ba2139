"""The input of a run: its files, and how to read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from mvlib.corpus.columns import Columns
from mvlib.corpus.detect import named_format
from mvlib.corpus.files import InputFile
from mvlib.corpus.ledger import Ledger
from mvlib.corpus.reader import read_part, read_split
from mvlib.corpus.reading import Part, Reading
from mvlib.corpus.records import text_of
from mvlib.corpus.splits import Split
from mvlib.engine import Shards
from mvlib.settings.corpus import InputSettings

FILES_TRIED_EARLY = 8


@dataclass(frozen=True)
class Reader:
    """Reads any split. Small and picklable, so it can be shared with the executors."""

    settings: InputSettings
    columns: Columns

    def batches(self, split: Split, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        return read_split(split, self.settings, self.columns, ledger)

    def texts(self, split: Split, ledger: Ledger | None = None) -> Iterator[pa.Array]:
        """Every record's text, some megabytes at a time. `ledger` gets the account."""
        for batch in self.batches(split, ledger or Ledger()):
            yield text_of(batch, self.columns)

    def try_out(self, files: Sequence[InputFile]) -> None:
        """Raise now, before an engine starts, what the names and some first records show."""
        for file in files:
            named_format(file, self.settings)
        for file in files[:FILES_TRIED_EARLY]:
            next(read_part(Reading(Part(file), self.settings, self.columns, Ledger())), None)


@dataclass(frozen=True)
class Texts:
    """Text that is streamed from its files on each pass, and never kept."""

    splits: Shards[Split]
    reader: Reader

    @property
    def read(self):  # type: ignore[no-untyped-def]
        """`read(split, ledger=None)`, which pickles without the splits."""
        return self.reader.texts
