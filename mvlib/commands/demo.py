"""`mvlib demo`: bigrams, facets, clusters and a taxonomy of SciPy's documentation."""

from typing import Any

from mvlib.commands import bigrams
from mvlib.commands.demo_pages import demo_pages
from mvlib.commands.fit import fit_model, preprocess
from mvlib.commands.job import Job
from mvlib.models.registry import BY_COMMAND
from mvlib.report.content import Item, Table
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.sources import PageSettings
from mvlib.sources.columns import Columns
from mvlib.sources.tables import as_batch, shard_batch

MODELS: dict[str, dict[str, Any]] = {"facets": {"k": 30}, "cluster": {}, "taxonomy": {}}
HIGHLIGHTS_PER_PART = 2


def run(job: Job) -> None:
    with job.phase("read", "Reading SciPy's docstrings"):
        table = demo_pages()
        job.result.write_table("pages", table)
    source = PageSettings(paths=[job.result.place("pages").uri])
    engine, columns = job.start(table.nbytes), Columns.of_pages(source)
    pages = shard_batch(engine, as_batch(table, columns), source, columns)
    corpus, words = preprocess(job, pages), BigramSettings()

    with job.part("bigrams", [words]) as counted:
        bigrams.run(counted, source, words)
    parts = {"bigrams": counted}
    for command, changed in MODELS.items():
        kind = BY_COMMAND[command]
        settings = kind.settings(seed=job.seed, **changed)
        with job.part(command, [settings]) as parts[command]:
            fit_model(parts[command], kind, corpus, settings)

    job.report.title = f"{pages.n_pages:,} pages of SciPy's documentation"
    job.report.facts |= {
        "Tagged, by See Also": pages.n_tagged,
        "NMI of clusters with subpackages": parts["cluster"].metrics["nmi"],
    }
    rows = []
    for name, part in parts.items():
        title, highlights = part.report.title, part.report.highlights[:HIGHLIGHTS_PER_PART]
        job.report.highlights += [title, *highlights]
        rows.append((Item(title, href=f"{name}/report.html"), f"mvlib {name}"))
    job.report.sections.append(Table("Reports", ["Result", "Command"], rows))
