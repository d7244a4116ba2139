"""Text that is streamed from its files on each pass, and never kept or shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from mvlib.corpus.ledger import Ledger, rejection_table
from mvlib.corpus.reader import Reader
from mvlib.corpus.records import text_of
from mvlib.corpus.splits import Split
from mvlib.engine import Shards
from mvlib.runs.result import part_of
from mvlib.storage import Location


@dataclass(frozen=True)
class TextReader:
    """Yields a split's texts, some megabytes at a time.

    It then writes that split's part of the `rejected` table, with its account in the footer. So
    those who count words need not carry the account, and a split that is read twice counts once.
    """

    reader: Reader
    rejected: Location

    def __call__(self, numbered: tuple[int, Split]) -> Iterator[pa.Array]:
        number, split = numbered
        ledger = Ledger()
        for batch in self.reader.batches(split, ledger):
            yield text_of(batch, self.reader.columns)
        account = ledger.totals().to_json()
        table = rejection_table(ledger.rejected).replace_schema_metadata({"account": account})
        part_of(self.rejected, number).write_table(table)

    def ledger_of(self, number: int) -> Ledger:
        with part_of(self.rejected, number).open() as part:
            return Ledger.from_json(pq.read_schema(part).metadata[b"account"])


class Texts(NamedTuple):
    splits: Shards[tuple[int, Split]]
    read: TextReader

    def ledger(self) -> Ledger:
        """The account of the last whole pass."""
        return sum(map(self.read.ledger_of, range(len(self.splits))), Ledger())
