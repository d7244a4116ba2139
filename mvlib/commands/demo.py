"""`mvlib demo`: every model, on real text that each user already has: SciPy's docstrings.

A page is a function or class, its label the subpackage, and its tags the names under "See Also".
"""

import inspect
import re
import warnings
from importlib import import_module
from typing import Any

import pyarrow as pa

from mvlib.commands import bigrams
from mvlib.commands.fit import fit_model, preprocess
from mvlib.commands.job import Job
from mvlib.models.registry import BY_COMMAND
from mvlib.report.content import Item, Table
from mvlib.settings.sources import PageSettings
from mvlib.settings.text import BigramSettings
from mvlib.sources.columns import Columns
from mvlib.sources.tables import as_batch, shard_batch

MODELS: dict[str, dict[str, Any]] = {"facets": {"k": 30}, "cluster": {}, "taxonomy": {}}
HIGHLIGHTS_PER_PART = 2
SUBPACKAGES = (
    "cluster.hierarchy fft integrate interpolate io linalg ndimage optimize signal signal.windows "
    "sparse sparse.csgraph sparse.linalg spatial spatial.distance special stats"
)
MIN_CHARACTERS = 100
# As pages of one site, they link to it and lose the notes that many of them repeat.
ADDRESS = "https://docs.scipy.org/doc/scipy/reference/generated/scipy.{}.{}.html"
_SIGNATURES = re.compile(r"^(\s*\w+\(.*\)\n)+")  # of compiled functions; they pass for titles
_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LISTED_NAMES = re.compile(r"^\S[^\n]*?(?= *: |:?$)", re.MULTILINE)
# SciPy prints a set in its deprecation notes, and so in another order in each process.
_PRINTED_SET = re.compile(r"(?<=argument\(s\) ``\{)[^}]*")
_NOT_PROSE = {"See Also", "Examples", "References"}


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


def demo_pages() -> pa.Table:
    """Return the pages as a table of (id, text, tags, label)."""
    pages: dict[str, dict] = {}  # by docstring, since an alias is no new page
    with warnings.catch_warnings(action="ignore"):  # deprecated names warn when they are looked up
        for path in SUBPACKAGES.split():
            package = import_module(f"scipy.{path}")
            label = path.split(".")[0]
            for name in sorted(package.__all__):
                member = getattr(package, name)
                docstring = inspect.cleandoc(member.__doc__ or "") if callable(member) else ""
                if len(docstring) >= MIN_CHARACTERS:
                    page = {"id": ADDRESS.format(path, name), **_parse(docstring), "label": label}
                    pages.setdefault(docstring, page)
    return pa.Table.from_pylist(list(pages.values()))


def _parse(docstring: str) -> dict:
    docstring = _PRINTED_SET.sub(lambda names: ", ".join(sorted(names[0].split(", "))), docstring)
    summary, *parts = _HEADING.split(_SIGNATURES.sub("", docstring))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    prose = [body for heading, body in sections.items() if heading not in _NOT_PROSE]
    listed = re.sub(r":\w+:", "", " ".join(_LISTED_NAMES.findall(sections.get("See Also", ""))))
    tags = [name.split(".")[-1].lower() for name in re.findall(r"\w[\w.]*\w", listed)]
    return {"text": "\n".join([summary, *prose]), "tags": list(dict.fromkeys(tags)) or None}
