"""`mvlib ingest`: any input as one table of pages."""

import pyarrow as pa

from mvlib.settings.corpus import PageSettings
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages


def run(job: Job, settings: PageSettings) -> None:
    pages = read_pages(job, settings, may_replace_input=True)
    with job.phase("write", "Writing pages"):
        job.result.write_shards("pages", pages.shards, pa.table)
    job.report.title = "Pages"
    job.report.facts |= {"Pages": pages.n_pages, "Tagged": pages.n_tagged}
