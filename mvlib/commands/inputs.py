"""The first step of every command: find the input, start the engine, and read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mvlib.commands.job import Job
from mvlib.engine import Engine, Shards
from mvlib.engine.keys import count_blocks
from mvlib.errors import MvlibError
from mvlib.report.parts import describe_reading
from mvlib.settings.sources import InputSettings, PageSettings
from mvlib.sources import tag_files
from mvlib.sources.column_usage import columns_used
from mvlib.sources.columns import ColumnRoles, Columns
from mvlib.sources.listing import InputFile, find_files
from mvlib.sources.multirecord import check_multirecord
from mvlib.sources.pages import Origin, Pages, count_pages, finish_pages, gather_pages
from mvlib.sources.parse_cache import ParseCache
from mvlib.sources.read_stats import ReadStats, count_skips
from mvlib.sources.reader import Reader
from mvlib.sources.records import records_of
from mvlib.sources.shuffle import Convert, Read, RecordBlock, converted, gather
from mvlib.sources.splits import Split, plan_splits, unpacked_bytes
from mvlib.sources.text_stream import TextReader, Texts
from mvlib.utils.arrow import is_list


def read_pages(
    job: Job,
    settings: PageSettings,
    columns: Sequence[str] = (),
    *,
    roles: ColumnRoles | None = None,
    is_fit: bool = True,
    may_replace_input: bool = False,
    parsed: ParseCache | None = None,
) -> Pages:
    """Read one page per id, with its tags.

    A fit names the further `columns` that it wants, and a fitted model gives its `roles`. A few
    long documents will not do if the work `is_fit`. Only a result that holds the pages again
    `may_replace_input`. Files that are in the `parsed` cache are not opened, and others join it.
    """
    files = find_files(settings.paths, settings.crawl_prefix)
    wanted = Columns.of_pages(settings, columns)
    if roles:
        (settings, wanted), is_fit = roles.applied_to(settings), False
    if len(files) == 1 and not parsed:
        # No other file can supply the required columns, so their absence may be reported at once.
        wanted = replace(wanted, named=wanted.named + wanted.required)
    reader, tag_inputs = Reader(settings, wanted), find_files(settings.tags)
    for its_reader, some in (reader, files), (_tag_reader(settings), tag_inputs):
        its_reader.check_files(parsed.unparsed(some, its_reader) if parsed else some)
    engine = start_on(job, files + tag_inputs, may_replace_input)
    reader = reader.for_engine(engine, files)

    with job.phase("read", "Reading pages"):
        convert = partial(records_of, settings.tag_separator)
        splits, read = _records(engine, files, reader, convert, parsed)
        blocks, totals = gather_pages(splits, read, count_blocks(unpacked_bytes(files)), settings)
        check_multirecord(totals.stats.multirecord, totals.n_pages, totals.text_bytes, is_fit)
        metrics = reading_metrics(settings, totals.stats, wanted, totals.n_pages)
        if tag_inputs:
            n_skipped = count_skips(totals.stats.set_aside)
            blocks, metrics["tag_files"] = _join_tags(
                engine, settings, tag_inputs, blocks, parsed, n_skipped
            )
            totals = blocks.sum(count_pages)
        job.result.write_shards("rejected", blocks, RecordBlock.rejections)
        pages = finish_pages(blocks, totals, settings, wanted)

    kinds = totals.stats.column_types
    has_vectors = any(is_list(kinds[name]) for name in wanted.requested if name in kinds)
    if 2 * totals.n_blank > totals.n_pages and not has_vectors:
        metrics["pages_without_text"] = totals.n_blank
    metrics |= {"pages": pages.n_pages, "tagged_pages": pages.n_tagged}
    note_reading(job, metrics | {"text_bytes": totals.text_bytes})
    return replace(pages, origin=None if parsed else Origin(splits, reader))


def read_texts(job: Job, settings: InputSettings) -> Texts:
    """Stream every record's text, repeats included. Its `stats` are known after a pass."""
    files = find_files(settings.paths, settings.crawl_prefix)
    reader = Reader(settings, Columns.of_text(settings))
    reader.check_files(files)
    engine = start_on(job, files)
    read = TextReader(reader.for_engine(engine, files), job.result.place("rejected"))
    return Texts(plan_splits(engine, files, settings).numbered(), read)


def reading_metrics(
    settings: InputSettings,
    stats: ReadStats,
    columns: Columns | None = None,
    n_kept: int | None = None,
) -> dict[str, Any]:
    """Say what became of the records. Refuse a reading that skipped too many, or kept none."""
    _check_skips(settings, count_skips(stats.set_aside))
    metrics = _stats_metrics(stats, columns)
    n_kept = stats.records - stats.set_aside.total() if n_kept is None else n_kept
    if not n_kept:
        found = ", ".join(f"{reason} ({n:,})" for reason, n in metrics["set_aside"].items())
        paths = ", ".join(settings.paths)
        raise MvlibError(f"{paths} holds no pages. Found: {found or 'no records'}.")
    return metrics | {"records_kept": n_kept}


def note_reading(job: Job, metrics: dict[str, Any]) -> None:
    job.metrics |= metrics
    describe_reading(job.report, metrics)


def start_on(job: Job, files: Sequence[InputFile], may_replace_input: bool = False) -> Engine:
    if not may_replace_input:
        job.refuse_to_replace("the input", [file.location for file in files])
    job.inputs += [{"path": str(f), "size": f.size, "modified": f.modified} for f in files]
    locations = [file.location for file in files]
    is_local = all(location.is_local for location in locations)
    return job.start(unpacked_bytes(files) if is_local else None, locations)


def _stats_metrics(stats: ReadStats, columns: Columns | None) -> dict[str, Any]:
    reasons = sorted((+stats.set_aside).items(), key=lambda item: (-item[1], item[0]))
    seen = stats.tag_stats.separator
    if_any = {
        "pages_with_shared_id": stats.n_renamed,
        "encodings": stats.encodings,
        "columns": columns and columns_used(columns, stats),
        "tags_split_at": seen and ((columns and columns.found_separator) or seen),
    }
    metrics = {"records": stats.records, "set_aside": dict(reasons)}
    return metrics | {name: value for name, value in if_any.items() if value}


def _check_skips(settings: InputSettings, n_damaged: int) -> None:
    """Check the sum of the skips, of which each task knows only its own."""
    if n_damaged > settings.skip_bad:
        raise MvlibError(
            f"{n_damaged:,} files or rows are damaged, over --skip-bad {settings.skip_bad}. "
            "Raise it, or leave it out to have the first one named."
        )


def _records(
    engine: Engine,
    files: Sequence[InputFile],
    reader: Reader,
    convert: Convert,
    parsed: ParseCache | None,
) -> tuple[Shards[Split], Read[Split]]:
    if parsed:
        return parsed.records(engine, files, reader, convert)
    return plan_splits(engine, files, reader.settings), partial(converted, reader, convert)


def _tag_reader(settings: PageSettings) -> Reader:
    files = InputSettings(paths=settings.tags, skip_bad=settings.skip_bad)
    return Reader(files, Columns.of_tags(settings))


def _join_tags(
    engine: Engine,
    settings: PageSettings,
    files: Sequence[InputFile],
    gathered: Shards[RecordBlock],
    parsed: ParseCache | None,
    n_skipped: int,
) -> tuple[Shards[RecordBlock], dict[str, Any]]:
    """Return the blocks with the files' tags, and the metrics of those files."""
    reader = _tag_reader(settings)
    convert = partial(tag_files.tag_rows, settings.tag_separator)
    splits, read = _records(engine, files, reader, convert, parsed)
    listed = gather(splits, read, max(count_blocks(unpacked_bytes(files)), len(gathered)))
    stats = listed.sum(RecordBlock.totals)
    _check_skips(settings, count_skips(stats.set_aside) + n_skipped)
    joined = tag_files.join_tags(gathered, listed, stats.tag_stats.separator)
    n_listed, n_matched = joined.sum(lambda block: (block.n_listed, block.n_matched))
    if not n_listed:
        raise MvlibError(f"{', '.join(settings.tags)} holds no tags. Check it, or drop --tags.")
    if not n_matched:
        raise MvlibError(
            f"None of the {n_listed:,} tagged addresses in {', '.join(settings.tags)} matches a "
            f"page. They look like {tag_files.first_id(listed)}, and the pages' ids like "
            f"{tag_files.first_id(gathered)}. Name the pages' column with --id-column."
        )
    metrics = _stats_metrics(stats, reader.columns) | {"addresses": n_listed, "matched": n_matched}
    return tag_files.add_tags(gathered, joined), metrics
