"""A cache of each input file's records, so that a file is parsed only once across runs.

Records are kept before deduplication, since any file may hold a page's latest capture. A part of a
file becomes one or more pieces, named KEY-START-STOP-NUMBER; the last has its `ReadStats`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial

import pyarrow as pa

from mvlib.engine import Engine, Shards
from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources.cells import concatenate
from mvlib.sources.formats.context import Part
from mvlib.sources.listing import InputFile, files_in
from mvlib.sources.read_stats import ABANDONED, STATS_KEY, ReadStats
from mvlib.sources.reader import BATCH_BYTES, Reader, in_own_process
from mvlib.sources.shuffle import Convert, Read, converted
from mvlib.sources.splits import Split, plan_splits
from mvlib.storage import Location
from mvlib.utils.arrow import from_bytes, to_bytes
from mvlib.utils.caches import fingerprint

# A part that could not be read to its end is tried again next time: the fault may have passed.
WHOLE, CUT_SHORT = "whole", "cut"
LAST_PIECE = re.compile(rf"-(?P<start>\d+)-(?P<stop>\d+)-(?P<number>\d+)-{WHOLE}$")


class ParseCache:
    """A folder of records. `version` fingerprints the settings and code that parse a file."""

    def __init__(self, folder: Location, version: str) -> None:
        self.n_parsed = self.n_reused = 0
        self._folder, self._version = folder, version
        self._pieces = self._list()
        self._used: set[str] = set()

    def unparsed(self, files: Sequence[InputFile], reader: Reader) -> list[InputFile]:
        return self._lacking(files, self._keys(files, reader))

    def records(
        self, engine: Engine, files: Sequence[InputFile], reader: Reader, convert: Convert
    ) -> tuple[Shards[Split], Read[Split]]:
        """Parse the new and changed files, and return all files' pieces with their reader."""
        keys = self._keys(files, reader)
        new = self._lacking(files, keys)
        self._used.update(keys.values())
        self.n_parsed += len(new)
        self.n_reused += len(files) - len(new)
        if new:
            new_keys = {file.label: keys[file.label] for file in new}
            self._delete(new_keys.values())
            parse = partial(_parse, reader.for_engine(engine, new), convert, self._folder)
            plan_splits(engine, new, reader.settings).collect(parse, new_keys)
            self._pieces = self._list()
        pieces = [piece for key in keys.values() for piece in self._pieces[key]]
        return plan_splits(engine, pieces, InputSettings(paths=[])), _read

    def forget_unused(self) -> None:
        self._delete(self._pieces.keys() - self._used)

    def _keys(self, files: Sequence[InputFile], reader: Reader) -> dict[str, str]:
        version = fingerprint(self._version, asdict(reader.columns))
        return {file.label: fingerprint(version, file.version) for file in files}

    def _lacking(self, files: Sequence[InputFile], keys: dict[str, str]) -> list[InputFile]:
        return [f for f in files if not _covers(self._pieces[keys[f.label]], f.size)]

    def _list(self) -> dict[str, list[InputFile]]:
        pieces = defaultdict(list)
        for piece in files_in(self._folder):
            pieces[piece.label.partition("-")[0]].append(piece)
        return pieces

    def _delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            for piece in self._pieces.pop(key, []):
                piece.location.delete()


def _covers(pieces: list[InputFile], n_bytes: int) -> bool:
    """Return whether these are all the pieces of a file of this size."""
    ends = [end for piece in pieces if (end := LAST_PIECE.search(piece.label))]
    n_pieces = sum(int(end["number"]) + 1 for end in ends)
    n_covered = sum(int(end["stop"]) - int(end["start"]) for end in ends)
    return bool(pieces) and (n_pieces, n_covered) == (len(pieces), n_bytes)


def _parse(
    reader: Reader, convert: Convert, folder: Location, split: Split, keys: dict[str, str]
) -> None:
    if reader.in_subprocess:
        in_own_process(_parse, replace(reader, in_subprocess=False), convert, folder, split, keys)
        return
    for part in split:
        _store(part, partial(converted, reader, convert), folder, keys[part.file.label])


def _store(part: Part, read: Read[Split], folder: Location, key: str) -> None:
    name = f"{key}-{part.start}-{part.file.size if part.stop is None else part.stop}"
    stats, number, last = ReadStats(), 0, pa.table({})
    for table in _in_large_tables(read([part], stats)):
        if last:
            _write(folder / f"{name}-{number}", last)
            number += 1
        last = table
    ending = CUT_SHORT if stats.set_aside[ABANDONED] else WHOLE
    last = last.replace_schema_metadata({STATS_KEY: stats.to_json()})
    _write(folder / f"{name}-{number}-{ending}", last)


def _write(piece: Location, table: pa.Table) -> None:
    piece.write_bytes(to_bytes(table, "zstd"))


def _load(piece: Location, stats: ReadStats) -> pa.Table:
    content = piece.read_bytes()
    try:
        table = from_bytes(content)
    except (pa.ArrowInvalid, OSError):
        raise MvlibError(f"{piece} is damaged. Delete it, and its file is parsed again.") from None
    if stored := (table.schema.metadata or {}).get(STATS_KEY):
        stats.add(ReadStats.from_json(stored))
    return table.replace_schema_metadata()


def _read(split: Split, stats: ReadStats) -> Iterator[pa.Table]:
    return _in_large_tables(_load(part.file.location, stats) for part in split)


def _in_large_tables(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting, n_bytes = [], 0
    for table in filter(len, tables):
        waiting.append(table)
        if (n_bytes := n_bytes + table.get_total_buffer_size()) > BATCH_BYTES:
            yield concatenate(waiting).combine_chunks()
            waiting, n_bytes = [], 0
    if waiting:
        yield concatenate(waiting).combine_chunks()
