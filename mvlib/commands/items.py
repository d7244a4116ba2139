"""Input for facets: given counts, pages, or the bigrams of their words."""

from collections.abc import Sequence

from mvlib.commands import bigrams
from mvlib.commands.inputs import note_reading, read_pages, reading_metrics, start_on
from mvlib.commands.job import Job
from mvlib.errors import MvlibError
from mvlib.settings.base import Settings
from mvlib.settings.sources import InputSettings, PageSettings
from mvlib.settings.text import BigramSettings, TermSettings
from mvlib.sources import ngrams, uci
from mvlib.sources.columns import ColumnRoles
from mvlib.sources.counts import Counts, counts_from_bigrams
from mvlib.sources.listing import InputFile, files_in, find_files, result_holding
from mvlib.sources.pages import Pages
from mvlib.sources.read_stats import rejection_table
from mvlib.sources.reader import FILES_TRIED_EARLY
from mvlib.sources.shuffle import RecordBlock
from mvlib.sources.splits import plan_splits
from mvlib.storage import Location


def read_items(
    job: Job,
    source: PageSettings,
    of: str | None,
    words: BigramSettings,
    roles: ColumnRoles | None = None,
) -> Pages:
    """Read counts if the input holds them; otherwise its pages, or their bigrams for `of` words."""
    settings = roles.applied_to(source)[0] if roles else source
    counts = read_counts(job, settings, words)
    if counts is None and of != "words":
        return read_pages(job, source, roles=roles)

    of_pages = PageSettings.model_fields.keys() - InputSettings.model_fields
    job.report.warnings += source.unused(of_pages, "words and counts have no columns or tags")
    if counts is None:
        counts = bigrams.word_rows(*bigrams.count(job, settings, words))
    elif of not in (None, counts.of):
        raise MvlibError(
            f"{', '.join(source.paths)} holds counts for facets of {counts.of}, not of {of}. "
            f"Give text, or use a model of {counts.of} (--of {counts.of})."
        )
    return Pages.of_counts(counts, settings)


def unused_vocabulary(pages: Pages, settings: Settings) -> list[str]:
    """Warn of settings for the vocabulary, of terms or of words, that the input has no use for."""
    warnings = []
    if pages.counts:
        warnings += settings.unused(TermSettings.model_fields, "counts are modelled as they are")
    if pages.of == "pages":
        warnings += settings.unused(BigramSettings.model_fields, "it is for --of words")
    return warnings


def read_counts(job: Job, settings: InputSettings, words: BigramSettings) -> Counts | None:
    """Read the counts that the input holds, or return None if it holds pages."""
    if result := result_holding("bigrams", settings.paths):
        return _read_counted(job, result, words)
    files = find_files(settings.paths, settings.crawl_prefix)
    by_line = settings.model_copy(update={"format": "text", "lines": True})
    if bag := uci.find_bag(files, settings):
        engine = start_on(job, [bag.file])
        with job.phase("read", "Reading counts"):
            counts, stats = uci.read_bag(bag, plan_splits(engine, [bag.file], by_line), settings)
            job.result.write_table("rejected", rejection_table(stats.rejected))
    elif _hold_bigrams(files, settings):
        engine = start_on(job, files)
        with job.phase("read", "Reading counts"):
            splits = plan_splits(engine, files, by_line)
            counts, gathered = ngrams.read_bigrams(splits, settings, words.vocab_size)
            job.result.write_shards("rejected", gathered, RecordBlock.rejections)
            stats = gathered.sum(RecordBlock.totals)
    else:
        return None
    note_reading(job, reading_metrics(settings, stats))
    return counts


def _hold_bigrams(files: Sequence[InputFile], settings: InputSettings) -> bool:
    kinds = {ngrams.holds_bigrams(file, settings): file for file in files[:FILES_TRIED_EARLY]}
    if len(kinds) > 1:
        raise MvlibError(f"{kinds[True]} holds counts and {kinds[False]} does not. Give only one.")
    return True in kinds


def _read_counted(job: Job, result: Location, words: BigramSettings) -> Counts:
    """Read a result of `mvlib bigrams`, with its whole vocabulary unless a size is given."""
    vocabulary = (result / "vocabulary").read_table()
    if "vocab_size" in words.model_fields_set:
        vocabulary = vocabulary[: words.vocab_size]
    files = files_in(result / "bigrams")
    engine = start_on(job, files)
    with job.phase("read", "Reading counts"):
        tables = engine.distribute([file.location for file in files]).map(Location.read_table)
        return counts_from_bigrams(vocabulary, tables)
