"""`mvlib ingest`: any input as one table of pages."""

import pyarrow as pa

from mvlib.commands.inputs import read_pages
from mvlib.commands.job import Job
from mvlib.results.folder import METRICS
from mvlib.settings.sources import PageSettings
from mvlib.sources.columns import ColumnRoles, kept_columns
from mvlib.sources.listing import files_in
from mvlib.sources.pages import Pages
from mvlib.storage import Location


def run(job: Job, settings: PageSettings) -> None:
    write(job, read_pages(job, settings, is_fit=False, may_replace_input=True))


def write(job: Job, pages: Pages) -> None:
    with job.phase("write", "Writing pages"):
        job.result.write_shards("pages", pages.shards, pa.table)
    job.report.title = f"{pages.n_pages:,} pages"
    job.report.facts |= {"Tagged": pages.n_tagged}


def load(job: Job, result: Location, settings: PageSettings) -> Pages:
    """Read the pages that `write` wrote. Each file is a block, so they need no shuffle."""
    parts, metrics = files_in(result / "pages"), (result / METRICS).read_json()
    locations = [part.location for part in parts]
    engine = job.start(metrics["text_bytes"] if result.is_local else None, locations)
    with job.phase("read", "Reading pages"):
        shards = engine.distribute(locations).map(Location.read_table)
    roles = ColumnRoles.of(settings, metrics.get("tags_split_at"))
    return Pages(shards, metrics["pages"], metrics["tagged_pages"], roles, kept_columns(settings))
