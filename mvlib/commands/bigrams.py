"""`mvlib bigrams`: the vocabulary, and its bigram counts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mvlib.commands.inputs import note_reading, read_texts, reading_metrics
from mvlib.commands.job import Job
from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.report.content import Plot, Report, Table
from mvlib.settings.sources import InputSettings
from mvlib.settings.text import BigramSettings
from mvlib.sources.counts import Counts, counts_from_bigrams
from mvlib.sources.pages import Pages
from mvlib.text.bigrams import Bigrams, count_bigrams, guess_words
from mvlib.text.segmentation import segment
from mvlib.text.vocabulary import ASCII_WORDS, UNICODE_WORDS, Read, Vocabulary, count_vocabulary
from mvlib.utils.ranking import TopK

ROWS_SHOWN = 200
# Two rare words can be inseparable by chance.
MIN_PHRASE_COUNT = 5
WORTH_GUESSING_BYTES = 2**27

Counted = tuple[Vocabulary, Shards[Bigrams]]


def run(job: Job, source: InputSettings, settings: BigramSettings) -> None:
    write(job, *count(job, source, settings))


def count(job: Job, source: InputSettings, settings: BigramSettings) -> Counted:
    """Stream the input: once if it is large enough to guess its vocabulary, and else twice."""
    texts = read_texts(job, source)
    may_guess = sum(file["size"] for file in job.inputs) > WORTH_GUESSING_BYTES
    counted = _count(job, texts.splits, texts.read, settings, may_guess)
    note_reading(job, reading_metrics(source, texts.stats(), texts.read.reader.columns))
    return _with_words(counted, settings)


def count_in_pages(job: Job, pages: Pages, settings: BigramSettings) -> Counted:
    counted = _count(job, pages.shards, lambda block: [block["text"]], settings, may_guess=False)
    return _with_words(counted, settings)


def word_rows(vocabulary: Vocabulary, bigrams: Shards[Bigrams]) -> Counts:
    """Return the rows for word facets: each word's counts of the words that follow it."""
    tables = bigrams.map(Bigrams.table, vocabulary.words)
    return counts_from_bigrams(vocabulary.table, tables)


def write(job: Job, vocabulary: Vocabulary, bigrams: Shards[Bigrams]) -> None:
    words = vocabulary.words
    with job.phase("write", "Writing tables"):
        job.result.write_table("vocabulary", vocabulary.table)
        n_distinct = job.result.write_shards("bigrams", bigrams, Bigrams.table, words)
        n_bigrams, top = bigrams.sum(_summarise, words, vocabulary.table["count"].to_numpy())
    job.metrics |= {
        "words": vocabulary.n_occurrences,
        "distinct_words": vocabulary.n_distinct,
        "vocabulary_size": len(words),
        "bigrams": n_bigrams,
        "distinct_bigrams": n_distinct,
    }
    _describe(job.report, vocabulary, n_bigrams, n_distinct, top)


def _count(
    job: Job, blocks: Shards[Any], read: Read, settings: BigramSettings, may_guess: bool
) -> Counted:
    rule = settings.vocab_size, ASCII_WORDS if settings.alphabet == "ascii" else UNICODE_WORDS
    read = partial(_segmented, read)
    with job.phase("vocabulary", "Counting words"):
        words = guess_words(blocks, read, *rule) if may_guess else None
        if words is None:
            words = count_vocabulary(blocks, read, *rule).words
    with job.phase("bigrams", "Counting bigrams"):
        return count_bigrams(blocks, read, words, *rule)


def _segmented(read: Read, block: Any) -> Iterator[pa.Array]:
    return map(segment, read(block))


def _with_words(counted: Counted, settings: BigramSettings) -> Counted:
    if not counted[0].n_distinct:
        letters = "the letters a to z" if settings.alphabet == "ascii" else "letters"
        raise MvlibError(f"The input's text holds no words of {letters}.")
    return counted


def _summarise(block: Bigrams, words: pa.Array, word_counts: np.ndarray) -> tuple[int, TopK]:
    """Return a block's total, its most frequent bigrams (group 0) and strongest phrases (1)."""
    first, second = block.ranks()
    dice = 2 * block.counts / (word_counts[first] + word_counts[second])
    strength = np.where((block.counts >= MIN_PHRASE_COUNT) & (first != second), dice, 0)
    tables = []
    for group, scores in enumerate((block.counts.astype(float), strength)):
        best = np.argsort(-scores, kind="stable")[:ROWS_SHOWN]
        best = best[scores[best] > 0]
        table, groups = block.take(best).table(words), np.full(len(best), group)
        ranking = {"group": groups, "score": scores[best], "id": block.codes[best]}
        tables.append(pa.table(ranking | {name: table[name] for name in table.column_names}))
    return int(block.counts.sum()), TopK(pa.concat_tables(tables), ROWS_SHOWN)


def _describe(
    report: Report, vocabulary: Vocabulary, n_bigrams: int, n_distinct: int, top: TopK
) -> None:
    counts = vocabulary.table["count"].to_numpy()
    frequent, phrases = (
        [(f"{row['first']} {row['second']}", row["count"]) for row in group]
        for group in top.by_group(2)
    )
    top_words = [tuple(row.values()) for row in vocabulary.table[:ROWS_SHOWN].to_pylist()]
    ranks = np.unique(np.geomspace(1, len(counts), 60).round().astype(int))
    curve = {"words": (ranks.tolist(), counts[ranks - 1].tolist())}

    report.title = f"Bigrams of the {len(counts):,} most frequent words"
    report.facts |= {
        "Words read": vocabulary.n_occurrences,
        "Distinct words": vocabulary.n_distinct,
        "Covered by the vocabulary": f"{counts.sum() / vocabulary.n_occurrences:.1%}",
        "Bigrams": n_bigrams,
        "Distinct bigrams": n_distinct,
    }
    report.highlights = [f"{count:>12,}  {bigram}" for bigram, count in frequent[:5]]
    note = "Words that seldom appear apart, by Dice's coefficient."
    report.sections += [
        Table("Words", ["Word", "Count"], top_words, "The most frequent."),
        Table("Bigrams", ["Bigram", "Count"], frequent, "The most frequent."),
        Table("Phrases", ["Bigram", "Count"], phrases, note),
        Plot("Frequency by rank", "Rank", "Count", curve, log_x=True, log_y=True),
    ]
