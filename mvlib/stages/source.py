"""The first step of every command: find the input, start the engine, and read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mvlib.arrow import is_list
from mvlib.corpus import ngrams, pages, tagging, uci
from mvlib.corpus.bundles import check_bundles
from mvlib.corpus.columns import Columns, kept_columns
from mvlib.corpus.counts import Counts, counts_from_bigrams
from mvlib.corpus.files import InputFile, files_in, find_files, result_holding
from mvlib.corpus.gather import (
    Convert,
    Gathered,
    Read,
    account_of,
    converted,
    gather,
    regather,
    rejections_of,
)
from mvlib.corpus.ledger import count_skips, rejection_table
from mvlib.corpus.pages import Origin, Pages
from mvlib.corpus.parsed import ParsedFiles
from mvlib.corpus.reader import FILES_TRIED_EARLY, Reader
from mvlib.corpus.records import records_of
from mvlib.corpus.repeats import settle_repeats
from mvlib.corpus.sizes import unpacked_bytes
from mvlib.corpus.splits import Split, plan_splits
from mvlib.corpus.texts import TextReader, Texts
from mvlib.engine import Engine, Shards
from mvlib.engine.keys import count_blocks
from mvlib.errors import MvlibError
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.corpus import InputSettings, PageSettings
from mvlib.stages import account
from mvlib.stages.job import Job
from mvlib.storage import Location


def read_pages(
    job: Job,
    settings: PageSettings,
    columns: Sequence[str] = (),
    optional_columns: Sequence[str] = (),
    *,
    is_fit: bool = True,
    may_replace_input: bool = False,
    parsed: ParsedFiles | None = None,
) -> Pages:
    """One page per id, with its tags.

    `columns` are further input columns that a model wants, and `optional_columns` are all null if
    the input lacks them. A few long documents will not do if the work `is_fit`. Only a result that
    holds the pages again `may_replace_input`. Files that are among the `parsed` are not opened,
    and the others join them.
    """
    files = find_files(settings.paths, settings.crawl_prefix)
    wanted = Columns.of_pages(settings, columns, optional_columns)
    if len(files) == 1 and not parsed:
        # No other file can supply the required columns, so their absence may be reported at once.
        wanted = replace(wanted, named=wanted.named + wanted.required)
    reader = Reader(settings, wanted)
    tag_files = find_files(settings.tags)
    for its_reader, some in (reader, files), (_tag_reader(settings), tag_files):
        its_reader.try_out(parsed.unparsed(some, its_reader) if parsed else some)
    engine = _start(job, files + tag_files, may_replace_input)
    reader = reader.suited_to(engine, files)

    with job.phase("read", "Reading pages"):
        convert = partial(records_of, settings.tag_separator)
        splits, read = _records(engine, files, reader, convert, parsed)
        settle = partial(settle_repeats, bool(settings.id_column))
        gathered = gather(splits, read, _guess_blocks(files), settle)
        census = gathered.sum(pages.take_census)
        if census.ledger.n_renamed:
            gathered = regather(gathered, count_blocks(census.text_bytes), settle)
            census = gathered.sum(pages.take_census)
        check_bundles(census.ledger.bundles, census.n_pages, census.text_bytes, is_fit)
        account.for_records(job, settings, census.ledger, census.n_pages)
        account.for_columns(job, wanted, census.ledger)
        if tag_files:
            gathered = _join_tags(job, engine, settings, tag_files, gathered, parsed)
            census = gathered.sum(pages.take_census)
        job.result.write_shards("rejected", gathered, rejections_of)
        shards = pages.page_blocks(gathered, census, wanted)
    kinds = census.ledger.column_types
    has_vectors = any(is_list(kinds[name]) for name in wanted.requested if name in kinds)
    if 2 * census.n_blank > census.n_pages and not has_vectors:
        job.report.warnings.append(f"{census.n_blank:,} of {census.n_pages:,} pages have no text.")
    job.metrics |= {"pages": census.n_pages, "tagged_pages": census.n_tagged}
    job.metrics["text_bytes"] = census.text_bytes
    kept = kept_columns(settings)
    origin = None if parsed else Origin(splits, reader)
    return Pages(shards, census.n_pages, census.n_tagged, kept, origin)


def read_texts(job: Job, settings: InputSettings) -> Texts:
    """Every record's text, repeats included. Call `account_for_texts` after the first pass."""
    files = find_files(settings.paths, settings.crawl_prefix)
    reader = Reader(settings, Columns.of_text(settings))
    reader.try_out(files)
    engine = _start(job, files)
    read = TextReader(reader.suited_to(engine, files), job.result.place("rejected"))
    return Texts(plan_splits(engine, files, settings).numbered(), read)


def account_for_texts(job: Job, settings: InputSettings, texts: Texts) -> None:
    ledger = texts.ledger()
    account.for_records(job, settings, ledger)
    account.for_columns(job, texts.read.reader.columns, ledger)


def read_counts(job: Job, settings: InputSettings, words: BigramSettings) -> Counts | None:
    """The counts that the input holds; None if it holds pages."""
    if result := result_holding("bigrams", settings.paths):
        return _read_counted(job, result, words)
    files = find_files(settings.paths, settings.crawl_prefix)
    by_line = settings.model_copy(update={"format": "text", "lines": True})
    if bag := uci.find_bag(files, settings):
        engine = _start(job, [bag.file])
        with job.phase("read", "Reading counts"):
            counts, ledger = uci.read_bag(bag, plan_splits(engine, [bag.file], by_line), settings)
            job.result.write_table("rejected", rejection_table(ledger.rejected))
    elif _hold_bigrams(files, settings):
        engine = _start(job, files)
        with job.phase("read", "Reading counts"):
            splits = plan_splits(engine, files, by_line)
            counts, gathered = ngrams.read_bigrams(splits, settings, words.vocab_size)
            job.result.write_shards("rejected", gathered, rejections_of)
            ledger = gathered.sum(account_of)
    else:
        return None
    account.for_records(job, settings, ledger)
    return counts


def _start(job: Job, files: Sequence[InputFile], may_replace_input: bool = False) -> Engine:
    if not may_replace_input:
        job.check_spares("the input", [file.location for file in files])
    job.inputs += [{"path": str(f), "size": f.size, "modified": f.modified} for f in files]
    locations = [file.location for file in files]
    is_local = all(location.is_local for location in locations)
    return job.start(unpacked_bytes(files) if is_local else None, locations)


def _records(
    engine: Engine,
    files: Sequence[InputFile],
    reader: Reader,
    convert: Convert,
    parsed: ParsedFiles | None,
) -> tuple[Shards[Split], Read[Split]]:
    if parsed:
        return parsed.records(engine, files, reader, convert)
    return plan_splits(engine, files, reader.settings), partial(converted, reader, convert)


def _guess_blocks(files: Sequence[InputFile]) -> int:
    """A wrong guess costs a second shuffle, and changes no result."""
    return count_blocks(unpacked_bytes(files))


def _hold_bigrams(files: Sequence[InputFile], settings: InputSettings) -> bool:
    kinds = {ngrams.holds_bigrams(file, settings): file for file in files[:FILES_TRIED_EARLY]}
    if len(kinds) > 1:
        raise MvlibError(f"{kinds[True]} holds counts and {kinds[False]} does not. Give only one.")
    return True in kinds


def _read_counted(job: Job, result: Location, words: BigramSettings) -> Counts:
    """The result of `mvlib bigrams`, whose vocabulary stands unless another size is asked for."""
    vocabulary = (result / "vocabulary").read_table()
    if "vocab_size" in words.model_fields_set:
        vocabulary = vocabulary[: words.vocab_size]
    files = files_in(result / "bigrams")
    engine = _start(job, files)
    with job.phase("read", "Reading counts"):
        tables = engine.distribute([file.location for file in files]).map(Location.read_table)
        return counts_from_bigrams(vocabulary, tables)


def _tag_reader(settings: PageSettings) -> Reader:
    files = InputSettings(paths=settings.tags, skip_bad=settings.skip_bad)
    return Reader(files, Columns.of_tags(settings))


def _join_tags(
    job: Job,
    engine: Engine,
    settings: PageSettings,
    files: Sequence[InputFile],
    gathered: Shards[Gathered],
    parsed: ParsedFiles | None,
) -> Shards[Gathered]:
    reader = _tag_reader(settings)
    convert = partial(tagging.tag_rows, settings.tag_separator)
    splits, read = _records(engine, files, reader, convert, parsed)
    listed = gather(splits, read, max(_guess_blocks(files), len(gathered)))
    ledger = listed.sum(account_of)
    account.check_skips(
        settings, count_skips(ledger.set_aside) + count_skips(job.metrics["set_aside"])
    )
    joined = tagging.join_tags(gathered, listed, ledger.tag_stats.separator)
    n_listed, n_matched = joined.sum(tagging.count_matches)
    if not n_listed:
        raise MvlibError(f"{', '.join(settings.tags)} holds no tags. Check it, or drop --tags.")
    if not n_matched:
        raise MvlibError(
            f"None of the {n_listed:,} tagged addresses in {', '.join(settings.tags)} matches a "
            f"page. They look like {tagging.first_id(listed)}, and the pages' ids like "
            f"{tagging.first_id(gathered)}. Name the pages' column with --id-column."
        )
    account.for_tag_files(job, reader.columns, ledger, n_listed, n_matched)
    return tagging.add_tags(gathered, joined)
