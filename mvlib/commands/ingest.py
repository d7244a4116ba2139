"""`mvlib ingest`: any input as one table of pages."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from mvlib.commands.fit import preprocess
from mvlib.commands.inputs import read_pages
from mvlib.commands.job import Job
from mvlib.report.parts import describe_languages
from mvlib.results.folder import METRICS
from mvlib.settings.sources import PageSettings
from mvlib.sources.cells import as_names
from mvlib.sources.columns import KEPT_PREFIX, PAGE_COLUMNS, ColumnRoles, Columns, kept_columns
from mvlib.sources.listing import files_in
from mvlib.sources.pages import Pages
from mvlib.sources.records import URL
from mvlib.storage import Location
from mvlib.text.language import LANGUAGE, by_frequency, count_languages
from mvlib.utils.arrow import with_column


def run(job: Job, settings: PageSettings) -> None:
    write(job, read_pages(job, settings, is_fit=False, may_replace_input=True))


def write(job: Job, pages: Pages) -> Pages:
    """Write the pages as they were read, with their languages. Return them as `load` will."""
    shards = pages.shards.zip(preprocess(job, pages).cleaned).map(_with_languages)
    with job.phase("write", "Writing pages"):
        job.result.write_shards("pages", shards, _as_written)
    job.metrics["languages"] = by_frequency(shards.sum(count_languages))
    job.report.title = f"{pages.n_pages:,} pages"
    job.report.facts |= {"Tagged": pages.n_tagged} | describe_languages(job.metrics)
    return replace(pages, shards=shards)


def load(job: Job, result: Location, settings: PageSettings, columns: Sequence[str]) -> Pages:
    """Read the pages that `write` wrote. Each file is a block, so they need no shuffle."""
    parts, metrics = files_in(result / "pages"), (result / METRICS).read_json()
    locations = [part.location for part in parts]
    engine = job.start(metrics["text_bytes"] if result.is_local else None, locations)
    wanted = Columns.of_pages(settings, columns)
    with job.phase("read", "Reading pages"):
        shards = engine.distribute(locations).map(_read, wanted.carried)
    roles = ColumnRoles.of(settings, metrics.get("tags_split_at"))
    counts = metrics["pages"], metrics["tagged_pages"]
    return Pages(shards, *counts, roles, kept_columns(settings), wanted.requested)


def _with_languages(block: tuple[pa.Table, pa.Table]) -> pa.Table:
    pages, cleaned = block
    return with_column(pages, LANGUAGE, cleaned[LANGUAGE])


def _as_written(pages: pa.Table) -> pa.Table:
    """Put `url` and `language` last. A carried `url` stays, and a `language` steps aside."""
    table = pages.drop_columns([URL, LANGUAGE])
    if "language" in table.column_names:
        table = table.rename_columns({"language": KEPT_PREFIX + "language"})
    if "url" not in table.column_names:
        table = table.append_column("url", pages[URL])
    return table.append_column("language", pages[LANGUAGE])


def _read(file: Location, carried: Sequence[str]) -> pa.Table:
    """Undo `_as_written`."""
    table = file.read_table()
    own = {URL: as_names(table["url"].combine_chunks()), LANGUAGE: table["language"]}
    columns = {name: table[name] for name in PAGE_COLUMNS} | own
    return pa.table(
        columns | {n: table[KEPT_PREFIX + n if n == "language" else n] for n in carried}
    )
