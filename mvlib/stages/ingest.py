"""`mvlib ingest`: any input as one table of pages."""

import pyarrow as pa

from mvlib.corpus.columns import kept_columns
from mvlib.corpus.files import files_in
from mvlib.corpus.pages import Pages
from mvlib.runs.result import METRICS
from mvlib.settings.corpus import PageSettings
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.storage import Location


def run(job: Job, settings: PageSettings) -> None:
    write(job, read_pages(job, settings, is_fit=False, may_replace_input=True))


def write(job: Job, pages: Pages) -> None:
    with job.phase("write", "Writing pages"):
        job.result.write_shards("pages", pages.shards, pa.table)
    job.report.title = f"{pages.n_pages:,} pages"
    job.report.facts |= {"Tagged": pages.n_tagged}


def load(job: Job, result: Location, settings: PageSettings) -> Pages:
    """The pages that `write` wrote with these settings. Each file is a block, so none is moved."""
    parts, metrics = files_in(result / "pages"), (result / METRICS).read_json()
    locations = [part.location for part in parts]
    engine = job.start(metrics["text_bytes"] if result.is_local else None, locations)
    with job.phase("read", "Reading pages"):
        shards = engine.distribute(locations).map(Location.read_table)
    return Pages(shards, metrics["pages"], metrics["tagged_pages"], kept_columns(settings))
