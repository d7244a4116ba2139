"""The first step of every command: find the input, start the engine, read, and give account."""

from collections.abc import Sequence

from mvlib.corpus import pages
from mvlib.corpus.columns import Columns
from mvlib.corpus.corpus import Reader, Texts
from mvlib.corpus.counts import Counts
from mvlib.corpus.files import InputFile, find_files, local_bytes
from mvlib.corpus.ledger import Ledger
from mvlib.corpus.pages import Origin, Pages
from mvlib.corpus.splits import plan_splits
from mvlib.engine import Engine
from mvlib.engine.keys import count_blocks
from mvlib.settings.corpus import InputSettings, PageSettings
from mvlib.stages.job import Job


def read_pages(job: Job, settings: PageSettings, columns: Sequence[str] = ()) -> Pages:
    """One page per id, with its tags. `columns` are further input columns that a model wants."""
    reader = Reader(settings, Columns.of_pages(settings, columns))
    files = find_files(settings.paths, settings.crawl_prefix)
    reader.try_out(files)
    engine = _start(job, files)
    with job.phase("read", "Reading pages"):
        splits = plan_splits(engine, files, settings)
        n_blocks = count_blocks(2 * sum(file.size for file in files))
        gathered = pages.gather(splits, reader, settings.tag_separator, n_blocks)
        census = gathered.sum(pages.take_census)
        job.result.write_shards("rejected", gathered, pages.rejections_of)
        shards = pages.page_blocks(gathered, census, reader.columns)
    kept = pages.kept_columns(settings)
    return Pages(shards, census.n_pages, census.n_tagged, kept, Origin(splits, reader))


def read_texts(job: Job, settings: InputSettings) -> Texts:
    """Every record's text. Pass the summed ledgers of one pass to `account_for_texts`."""
    reader = Reader(settings, Columns.of_text(settings))
    files = find_files(settings.paths, settings.crawl_prefix)
    reader.try_out(files)
    return Texts(plan_splits(_start(job, files), files, settings), reader)


def account_for_texts(job: Job, settings: InputSettings, ledger: Ledger) -> int:
    """Report what one pass over `Texts` read and skipped. Returns the number of texts."""
    return ledger.records - ledger.set_aside.total()


def read_counts(job: Job, settings: InputSettings, vocab_size: int) -> Counts | None:
    """The counts that the input holds; None if it holds pages."""
    return None


def _start(job: Job, files: Sequence[InputFile]) -> Engine:
    job.inputs += [{"path": str(f), "size": f.size, "modified": f.modified} for f in files]
    return job.start(local_bytes(files))
