"""Bigram counts in text files, as `word word<TAB>count` lines."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources.cells import COUNT, aggregated, as_integers
from mvlib.sources.columns import Columns
from mvlib.sources.counts import Counts, counts_from_bigrams
from mvlib.sources.detect import named_format
from mvlib.sources.formats.context import Part, ReadContext
from mvlib.sources.listing import InputFile
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.shuffle import RecordBlock, gather
from mvlib.sources.splits import Split
from mvlib.text.vocabulary import most_frequent

# Tabs are usual. Spreadsheets put commas or semicolons in their place, and add quotes.
LINE = (
    r'^"?(?P<first>[^\t ]+?)"?[\t \xa0,;]"?(?P<second>[^\t ]+?)"?'
    rf'(?: *[\t,;] *| )"?(?P<count>{COUNT})"?[,;]*$'
)
# The usual form leaves RE2 no choices, so it matches three times as fast.
USUAL_LINE = r'^(?P<first>[^\t \xa0",;]+) (?P<second>[^\t \xa0",;]+)\t(?P<count>\d{1,18})$'
HEADING = r"(?i).*\b(count|freq|frequency|n)\W*"
ANY_NGRAM = re.compile(r"\S+(?: \S+)*\t\d+")
WORD = r"^[\pL\pM]+('[\pL\pM]+)*$"
LINES_SAMPLED = 20
NO_WORD = "bigram with a non-word"


def holds_bigrams(file: InputFile, settings: InputSettings) -> bool:
    """Return whether most of a file's first lines are bigram counts."""
    is_plain = named_format(file, settings) in (None, "text", "csv")
    if not is_plain or settings.lines or settings.format or settings.text_column:
        return False
    lines = ReadContext(Part(file), settings).first_lines(LINES_SAMPLED)
    if not lines:
        return False
    if not re.match(LINE, lines[0]) and not Columns().lacking(re.findall(r"\w+", lines[0])):
        return False  # a table of pages, such as text and year
    if 2 * sum(bool(re.match(LINE, line)) for line in lines) > len(lines):
        return True
    if all(map(ANY_NGRAM.fullmatch, lines)):
        raise MvlibError(
            f"{file} holds counts such as {lines[0]!r}, but only bigrams can be modelled. "
            "Give lines of `word word<TAB>count`."
        )
    return False


def read_bigrams(
    splits: Shards[Split], settings: InputSettings, vocab_size: int
) -> tuple[Counts, Shards[RecordBlock]]:
    """Count the words with the largest row plus column totals; the blocks hold read statistics."""
    gathered = gather(splits, partial(_parse, settings), 4 * len(splits), _sum_repeats)
    vocabulary = most_frequent(gathered, _totals, vocab_size).table
    if not vocabulary:
        raise MvlibError(f"{', '.join(settings.paths)} holds no bigram of two words.")
    return counts_from_bigrams(vocabulary, gathered.map(_bigrams_of)), gathered


def _parse(settings: InputSettings, split: Split, stats: ReadStats) -> Iterator[pa.Table]:
    for part in split:
        context = ReadContext(part, settings, stats=stats)
        for fields in context.fields([USUAL_LINE, LINE], "`word word<TAB>count`", HEADING):
            first, second = _words(fields["first"]), _words(fields["second"])
            table = pa.table({"id": first, "second": second, "count": as_integers(fields["count"])})
            table = table.drop_null()
            context.pass_over(NO_WORD, len(fields) - len(table))
            stats.records += len(table)
            yield table


def _words(tokens: pa.Array) -> pa.Array:
    """Normalise tokens as the vocabulary spells them, with nulls for those that are not words."""
    coded = tokens.dictionary_encode()
    spelt = (unicodedata.normalize("NFC", token).lower() for token in coded.dictionary.to_pylist())
    words = pc.replace_substring(pa.array(spelt, pa.string()), "’", "'")
    return pc.if_else(pc.match_substring_regex(words, WORD), words, None).take(coded.indices)


def _sum_repeats(bigrams: pa.Table, _: ReadStats) -> pa.Table:
    return aggregated(bigrams, ["id", "second"], "sum").rename_columns({"id": "first"})


def _bigrams_of(block: RecordBlock) -> pa.Table:
    none = pa.array([], pa.string())
    return block.records or pa.table({"first": none, "second": none, "count": np.zeros(0, int)})


def _totals(block: RecordBlock) -> Iterator[pa.Table]:
    for side in ("first", "second"):
        yield aggregated(_bigrams_of(block), [side], "sum").rename_columns({side: "word"})
