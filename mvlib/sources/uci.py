"""UCI's bag of words: docword.NAME.txt with vocab.NAME.txt beside it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.engine import Shards
from mvlib.engine.keys import count_blocks
from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources import counts
from mvlib.sources.counts import CountBlock, Counts, Entries
from mvlib.sources.formats.context import HEADING_LINES, Part, ReadContext
from mvlib.sources.listing import COMPRESSED, InputFile
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.splits import Split

LINE = r"^(?P<document>\d{1,18})\s+(?P<term>\d{1,18})\s+(?P<count>\d{1,18})$"
DOCUMENTS_PER_PIECE = 2**20


class Bag(NamedTuple):
    """A bag of words, as its header and its vocabulary describe it."""

    file: InputFile
    n_documents: int
    terms: list[str]
    n_entries: int


def find_bag(files: Sequence[InputFile], settings: InputSettings) -> Bag | None:
    """Return the bag of words in the files, or None if there is no docword file among them."""
    named = [(file.location.base_name, file) for file in files]
    if not any(name.startswith("docword.") for name, _ in named):
        return None
    file, *others = [file for name, file in named if not name.startswith("vocab.")]
    if others:
        raise MvlibError(f"A bag of words is read alone. Give either {file} or {others[0]}.")
    header = ReadContext(Part(file), settings).first_lines(HEADING_LINES)
    if len(header) < HEADING_LINES or not all(map(str.isdecimal, header)):
        raise MvlibError(
            f"{file} should start with its numbers of documents, words and entries, one a line."
        )
    n_documents, n_terms, n_entries = map(int, header)
    vocabulary = _vocabulary_beside(file)
    context = ReadContext(Part(vocabulary), settings.model_copy(update={"skip_bad": 0}))
    with context.guarded():
        terms = [line.strip() for _, line in context.lines()]
    if len(terms) < n_terms or any(terms[n_terms:]):
        raise MvlibError(
            f"{vocabulary} has {len(terms):,} words, but {file} is about {n_terms:,}. "
            "Use the vocabulary that came with it."
        )
    if repeated := [word for word, n in Counter(terms[:n_terms]).items() if n > 1]:
        raise MvlibError(f"{vocabulary} has {repeated[0]!r} twice. Spell each word differently.")
    return Bag(file, n_documents, terms[:n_terms], n_entries)


def read_bag(bag: Bag, splits: Shards[Split], settings: InputSettings) -> tuple[Counts, ReadStats]:
    """Read a row of counts for each document, even an empty one, with its number as its id."""
    n_blocks = count_blocks(counts.BYTES_PER_ENTRY * bag.n_entries)
    merge = partial(_merge, len(bag.terms))
    blocks = splits.regroup(_scatter, merge, n_blocks, bag, settings, n_blocks)
    stats = blocks.sum(lambda block: block[1])
    if stats.records != bag.n_entries:
        cause = f"it has {stats.records:,} entries, and its header says {bag.n_entries:,}"
        ReadContext(Part(bag.file), settings, stats=stats).damaged(None, cause)
    return Counts(blocks.map(lambda block: block[0]), bag.terms, "pages", bag.n_documents), stats


def _vocabulary_beside(file: InputFile) -> InputFile:
    folder = file.location.parent
    name = COMPRESSED.sub("", file.location.base_name).replace("docword", "vocab", 1)
    for place in folder / name, folder / f"{name}.gz":
        if info := place.stat():
            return InputFile.of(place, file.label, info, file.named)
    raise MvlibError(f"{file} needs its vocabulary beside it, as {folder / name}.")


def _scatter(
    split: Split, bag: Bag, settings: InputSettings, n_blocks: int
) -> Iterator[tuple[int, Entries | ReadStats]]:
    stats = ReadStats()
    for part in split:
        for entries in _entries(ReadContext(part, settings, stats=stats), bag):
            yield from counts.scatter_entries(entries, n_blocks)
    yield 0, stats


def _entries(context: ReadContext, bag: Bag) -> Iterator[Entries]:
    if context.part.start == 0:
        for first in range(1, bag.n_documents + 1, DOCUMENTS_PER_PIECE):
            numbers = np.arange(first, min(first + DOCUMENTS_PER_PIECE, bag.n_documents + 1))
            yield counts.declare_rows(pa.array(numbers).cast(pa.string()))
    for fields in context.fields([LINE], "`document word count`", heading=r"\d+"):
        document, term, count, line = (column.cast("int64").to_numpy() for column in fields.columns)
        fits = (document >= 1) & (document <= bag.n_documents)
        fits &= (term >= 1) & (term <= len(bag.terms))
        for number in line[~fits].tolist():
            context.damaged(number, "its document or word is outside the header's range")
        context.stats.records += int(fits.sum())
        numbers, rows = np.unique(document[fits], return_inverse=True)
        yield Entries(pa.array(numbers).cast(pa.string()), rows, term[fits] - 1, count[fits])


def _merge(n_terms: int, pieces: list[Entries | ReadStats]) -> tuple[CountBlock, ReadStats]:
    stats = sum((piece for piece in pieces if isinstance(piece, ReadStats)), ReadStats())
    entries = [piece for piece in pieces if not isinstance(piece, ReadStats)]
    return counts.merge_entries(n_terms, entries), stats
