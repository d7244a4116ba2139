"""What each stage of a run computes: the commands' own functions, on pages that are read once."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from mvlib.corpus.columns import kept_columns
from mvlib.corpus.pages import Pages
from mvlib.corpus.parsed import ParsedFiles
from mvlib.engine import Shards
from mvlib.fingerprints import fingerprint
from mvlib.lineage import Lineage
from mvlib.runs.models import ModelFile
from mvlib.schedule.changes import Layout
from mvlib.schedule.plan import Plan
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.corpus import ExportSettings
from mvlib.settings.terms import TermSettings
from mvlib.stages import bigrams, cluster, facets, ingest, taxonomy
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.storage import Location


class Kind(NamedTuple):
    """A kind of model, and how its command lays out a result."""

    command: str
    model_file: ModelFile
    layout: Layout


FACETS = Kind("facets", facets.MODEL_FILE, Layout("items", "facet", "facets"))
CLUSTERS = Kind("cluster", cluster.MODEL_FILE, Layout("assignments", "cluster", "clusters"))
TREE = Kind("taxonomy", taxonomy.MODEL_FILE, Layout("assignments", "node", "nodes"))
MODELS = {"word_facets": FACETS, "page_facets": FACETS, "cluster": CLUSTERS, "taxonomy": TREE}


class Work:
    """`ingested` gives the result that holds the pages, for a run that does not read them anew."""

    def __init__(self, plan: Plan, ingested: Callable[[], Location]) -> None:
        self._plan, self._ingested = plan, ingested
        self._pages: Pages | None = None
        self._bigrams: dict[BigramSettings, bigrams.Counted] = {}

    def ingest(self, job: Job, parsed: ParsedFiles) -> None:
        plan, is_fit = self._plan, bool(self._plan.stages.keys() - {"bigrams", "word_facets"})
        self._pages = read_pages(job, plan.source, plan.columns, is_fit=is_fit, parsed=parsed)
        ingest.write(job, self._pages)
        job.metrics |= {
            "files_parsed": parsed.n_parsed,
            "files_reused": parsed.n_reused,
            "fingerprints": _column_fingerprints(self._pages.shards),
        }

    def count(self, job: Job) -> None:
        bigrams.write(job, *self._counted(job, *self._plan.stages["bigrams"]))

    def fit(self, job: Job, stage: str, lineage: Lineage[Any]) -> None:
        (settings, vocabulary), export = self._plan.stages[stage], ExportSettings()
        if stage == "word_facets":
            counts = bigrams.word_rows(*self._counted(job, vocabulary))
            facets.find_facets(job, counts, settings, TermSettings(), vocabulary, export, lineage)
        elif stage == "page_facets":
            words = BigramSettings()
            facets.find_facets(job, self._load(job), settings, vocabulary, words, export, lineage)
        else:
            fit = cluster.cluster if stage == "cluster" else taxonomy.build_taxonomy
            fit(job, self._load(job), settings, vocabulary, export, lineage)

    def columns_read(self, stage: str) -> list[str]:
        """The columns of the pages that can change a stage's result."""
        if stage in ("bigrams", "word_facets"):
            return ["text"]
        settings = self._plan.stages[stage][0]
        if stage == "page_facets":
            read = ["labels"] if settings.supervised else []
        else:
            read = ["tags", "label", *settings.columns]
        return ["id", "text", *read, *kept_columns(self._plan.source)]

    def _counted(self, job: Job, words: BigramSettings) -> bigrams.Counted:
        if words not in self._bigrams:
            self._bigrams[words] = bigrams.count_pages(job, self._load(job), words)
        return self._bigrams[words]

    def _load(self, job: Job) -> Pages:
        if self._pages is None:
            self._pages = ingest.load(job, self._ingested(), self._plan.source)
        return self._pages


def _column_fingerprints(tables: Shards[pa.Table]) -> dict[str, str]:
    """Of each column's values and their order. One pass."""
    names = tables.collect(lambda table: table.column_names)[0]
    sums = tables.numbered().sum(_digests)
    return {name: fingerprint(total) for name, total in zip(names, sums, strict=True)}


def _digests(numbered: tuple[int, pa.Table]) -> tuple[int, ...]:
    number, table = numbered
    columns = (pa.record_batch([cells.combine_chunks()], ["cells"]) for cells in table.columns)
    return tuple(
        (number + 1) * int.from_bytes(hashlib.sha256(column.serialize()).digest())
        for column in columns
    )
