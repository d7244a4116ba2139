"""Text that is streamed from its files on each pass, and never kept or shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from mvlib.engine import Shards
from mvlib.results.folder import part_of
from mvlib.sources.read_stats import STATS_KEY, ReadStats, rejection_table
from mvlib.sources.reader import Reader
from mvlib.sources.records import text_of
from mvlib.sources.splits import Split
from mvlib.storage import Location


@dataclass(frozen=True)
class TextReader:
    """A function that yields a split's texts, some megabytes at a time.

    It then writes that split's part of the `rejected` table, with the read statistics in its
    footer. So callers need not carry them, and a split that is read twice counts once.
    """

    reader: Reader
    rejected: Location

    def __call__(self, numbered: tuple[int, Split]) -> Iterator[pa.Array]:
        number, split = numbered
        stats = ReadStats()
        for batch in self.reader.batches(split, stats):
            yield text_of(batch, self.reader.columns)
        footer = {STATS_KEY: stats.totals().to_json()}
        table = rejection_table(stats.rejected).replace_schema_metadata(footer)
        part_of(self.rejected, number).write_table(table)


class Texts(NamedTuple):
    splits: Shards[tuple[int, Split]]
    read: TextReader

    def stats(self) -> ReadStats:
        """Return the read statistics of the last complete pass."""
        total = ReadStats()
        for number in range(len(self.splits)):
            with part_of(self.read.rejected, number).open() as part:
                total.add(ReadStats.from_json(pq.read_schema(part).metadata[STATS_KEY]))
        return total
