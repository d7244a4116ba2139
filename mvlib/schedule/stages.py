"""What each stage of a run computes: the commands' own functions, on pages that are read once."""

import hashlib
from collections.abc import Callable

import pyarrow as pa

from mvlib.commands import bigrams, ingest
from mvlib.commands.fit import fit_model, preprocess
from mvlib.commands.inputs import read_pages
from mvlib.commands.job import Job
from mvlib.engine import Shards
from mvlib.models.base import Fitted
from mvlib.models.matching import Previous
from mvlib.preprocess.corpus import Corpus
from mvlib.schedule.config import MODEL_STAGES, RunConfig
from mvlib.settings.text import BigramSettings
from mvlib.sources.columns import kept_columns
from mvlib.sources.pages import Pages
from mvlib.sources.parse_cache import ParseCache
from mvlib.sources.records import URL
from mvlib.storage import Location
from mvlib.text.language import LANGUAGE
from mvlib.utils.caches import fingerprint


class StageRunner:
    """Runs the stages. `ingested` gives the result with the pages, if they are not read anew."""

    def __init__(self, config: RunConfig, ingested: Callable[[], Location]) -> None:
        self._config, self._ingested = config, ingested
        self._pages: Pages | None = None
        self._corpus: Corpus | None = None
        self._bigrams: dict[BigramSettings, bigrams.Counted] = {}

    def ingest(self, job: Job, parsed: ParseCache) -> None:
        config, is_fit = self._config, bool(self._config.stages.keys() - {"bigrams", "word_facets"})
        pages = read_pages(job, config.source, config.columns, is_fit=is_fit, parsed=parsed)
        self._pages = ingest.write(job, pages)
        job.metrics |= {
            "files_parsed": parsed.n_parsed,
            "files_reused": parsed.n_reused,
            "fingerprints": _column_fingerprints(self._pages.shards),
        }

    def count(self, job: Job) -> None:
        bigrams.write(job, *self._counted(job, *self._config.stages["bigrams"]))

    def fit(self, job: Job, stage: str, previous: Previous) -> Fitted:
        settings = self._config.model_settings(stage)
        if stage == "word_facets":
            counted = self._counted(job, BigramSettings.merged(settings))
            corpus = Corpus(Pages.of_counts(bigrams.word_rows(*counted), self._config.source))
        else:
            corpus = self._corpus = self._corpus or preprocess(job, self._load(job))
        return fit_model(job, MODEL_STAGES[stage], corpus, settings, previous)

    def columns_read(self, stage: str) -> list[str]:
        """List the columns of the pages that can change a stage's result."""
        if stage in ("bigrams", "word_facets"):
            return ["text"]
        scored = [] if stage == "page_facets" else ["label"]
        learnt = self._config.model_settings(stage).learns_from
        return ["id", "text", URL, LANGUAGE, *learnt, *scored, *kept_columns(self._config.source)]

    def _counted(self, job: Job, words: BigramSettings) -> bigrams.Counted:
        if words not in self._bigrams:
            self._bigrams[words] = bigrams.count_in_pages(job, self._load(job), words)
        return self._bigrams[words]

    def _load(self, job: Job) -> Pages:
        if self._pages is None:
            self._pages = ingest.load(
                job, self._ingested(), self._config.source, self._config.columns
            )
        return self._pages


def _column_fingerprints(tables: Shards[pa.Table]) -> dict[str, str]:
    """Fingerprint each column's values and their order, in one pass."""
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
