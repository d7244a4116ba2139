"""The work of one run: each stage is kept, taken over from a killed attempt, or redone."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

from mvlib.corpus.pages import Pages
from mvlib.corpus.parsed import ParsedFiles
from mvlib.engine import Engine
from mvlib.errors import InputShrank
from mvlib.fingerprints import column_fingerprints, fingerprint
from mvlib.lineage import Lineage
from mvlib.progress import log
from mvlib.report.changes import change_sections, describe_run
from mvlib.report.render import render_html, render_summary
from mvlib.runs.checkpoints import StoredCheckpoints
from mvlib.runs.result import MANIFEST
from mvlib.schedule import changes, recipes
from mvlib.schedule.changes import Layout
from mvlib.schedule.output import CHECKPOINTS, PARSED, Output, Result, Run
from mvlib.schedule.plan import Plan
from mvlib.settings.base import JobSettings
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.corpus import ExportSettings
from mvlib.settings.schedule import RunSettings
from mvlib.settings.terms import TermSettings
from mvlib.stages import bigrams, cluster, facets, ingest, taxonomy
from mvlib.stages.job import Job
from mvlib.stages.source import read_pages
from mvlib.storage import Location

INGEST = "ingest"
# Of the published run's pages, and of its text.
LEAST_SHARE = 0.5


class Model(NamedTuple):
    """A stage that fits one."""

    command: ModuleType
    layout: Layout


FACETS = Model(facets, Layout("items", "facet", "facets"))
MODELS = {
    "word_facets": FACETS,
    "page_facets": FACETS,
    "cluster": Model(cluster, Layout("assignments", "cluster", "clusters")),
    "taxonomy": Model(taxonomy, Layout("assignments", "node", "nodes")),
}


class Reprocessing(ExitStack):
    """Its stages share one engine, which starts when the first needs it and stops on exit."""

    def __init__(
        self, plan: Plan, settings: RunSettings, output: Output, latest: Run, folder: str
    ) -> None:
        super().__init__()
        self._plan, self._settings, self._output = plan, settings, output
        self._latest, self._folder = latest, folder
        self._results = dict(latest.results)
        self._pages: Pages | None = None
        self._bigrams: dict[BigramSettings, bigrams.Counted] = {}
        self._engine: Engine | None = None

    def run(self, ingest_basis: str) -> tuple[Run, str]:
        """The run, whole but not yet published, and its summary."""
        if not self._stands(INGEST, ingest_basis):
            self._redo(INGEST, "ingest", Result("", ingest_basis), self._ingest)
        amounts = self._check_amounts(self._ingested)
        for stage in self._plan.stages:
            columns = [self._ingested["fingerprints"][name] for name in self._columns_of(stage)]
            basis = fingerprint(recipes.stage(self._plan, stage), columns)
            if stage in MODELS:
                self._update_model(stage, basis)
            elif not self._stands(stage, basis):
                self._redo(stage, "bigrams", Result("", basis), self._count)

        run = Run(self._folder, "", [INGEST, *self._plan.stages], self._results, amounts)
        folders = {stage: run.results[stage].folder for stage in run.stages}
        report = describe_run(run.folder, folders, {s: self._metrics(s) for s in run.stages})
        page = self._output.root / run.folder / "report.html"
        page.write_bytes(render_html(report).encode())
        return run, f"{render_summary(report)}\n\nWrote {page}"

    def _update_model(self, stage: str, basis: str) -> None:
        names, fresh = recipes.names(self._plan, stage), self._settings.fresh
        old = self._results.get(stage, Result("", ""))
        is_fitted = self._stands(stage, basis) and not fresh
        if is_fitted and names == old.names:
            return
        # For new names alone, the finished fit's checkpoints give the same model again.
        key = old.fit if is_fitted else fingerprint(basis, old.folder, fresh)
        command, layout = MODELS[stage]
        parent = self._place(stage) if self._output.holds(self._results.get(stage)) else None

        def work(job: Job) -> None:
            saved = self._output.root / CHECKPOINTS / stage
            groups = layout.read_groups(parent / layout.groups) if parent else {}
            lineage = Lineage(
                parent=command.load_model(parent) if parent else None,
                is_warm=not fresh,
                next_id=old.next_id,
                names=self._plan.names.get(stage, {}),
                terms={id: group["terms"] for id, group in groups.items()},
                checkpoints=StoredCheckpoints(saved, key, command.STORED_CLASSES),
            )
            self._fit(job, stage, lineage)
            ids = layout.read_groups(job.result.place(layout.groups))
            job.metrics["next_id"] = max(old.next_id, max(ids) + 1)
            if strays := sorted(lineage.names.keys() - ids):
                job.report.warnings.append(f"Your names for {strays} fit no {layout.id} here.")
            if parent:
                with job.phase("changes", "Comparing with the last run"):
                    job.metrics["changes"] = changes.compare(job, parent, layout)
                job.report.sections += change_sections(job.metrics)

        self._redo(stage, command.__name__.rpartition(".")[2], Result("", basis, key, names), work)
        self._results[stage] = replace(
            self._results[stage], next_id=self._metrics(stage)["next_id"]
        )

    def _stands(self, stage: str, basis: str) -> bool:
        result = self._results.get(stage)
        return result is not None and result.basis == basis and self._output.holds(result)

    def _redo(self, stage: str, command: str, result: Result, work: Callable[[Job], None]) -> None:
        result = replace(result, folder=f"{self._folder}/{stage}")
        out = self._output.root / result.folder
        if (out / MANIFEST).is_file():
            log.info("Stage %s was finished by an earlier attempt", stage)
        else:
            log.info("Stage %s", stage)
            out.delete()
            settings = JobSettings(out=out.uri, **self._plan.engine.model_dump())
            work(job := Job(settings, self, self._engine))
            self._engine = job.engine
            job.metrics |= {"title": job.report.title, "warnings": job.report.warnings}
            job.finish(command, [self._plan.source, *self._plan.stages.get(stage, [])])
        self._results[stage] = result

    def _ingest(self, job: Job) -> None:
        parsed = ParsedFiles(self._output.root / PARSED, recipes.parsing(self._plan))
        self._pages = read_pages(job, self._plan.source, self._plan.columns, parsed=parsed)
        self._check_amounts(job.metrics)
        ingest.write(job, self._pages)
        parsed.forget_unused()
        job.metrics |= {
            "files_parsed": parsed.n_parsed,
            "files_reused": parsed.n_reused,
            "fingerprints": column_fingerprints(self._pages.shards),
        }

    def _count(self, job: Job) -> None:
        bigrams.write(job, *self._counted(job, *self._plan.stages["bigrams"]))

    def _fit(self, job: Job, stage: str, lineage: Lineage[Any]) -> None:
        (settings, wording), export = self._plan.stages[stage], ExportSettings()
        if stage == "word_facets":
            counts = bigrams.as_counts(*self._counted(job, wording))
            facets.find_facets(job, counts, settings, TermSettings(), wording, export, lineage)
        elif stage == "page_facets":
            words = BigramSettings()
            facets.find_facets(job, self._load(job), settings, wording, words, export, lineage)
        else:
            fit = cluster.cluster if stage == "cluster" else taxonomy.build_taxonomy
            fit(job, self._load(job), settings, wording, export, lineage)

    def _counted(self, job: Job, words: BigramSettings) -> bigrams.Counted:
        if words not in self._bigrams:
            self._bigrams[words] = bigrams.count_pages(job, self._load(job), words)
        return self._bigrams[words]

    def _load(self, job: Job) -> Pages:
        if self._pages is None:
            self._pages = ingest.load(job, self._place(INGEST), self._plan.source)
        return self._pages

    def _columns_of(self, stage: str) -> list[str]:
        """The columns of the pages that can change a stage's result."""
        if stage in ("bigrams", "word_facets"):
            return ["text"]
        settings = self._plan.stages[stage][0]
        if stage == "page_facets":
            read = ["labels"] if settings.supervised else []
        else:
            read = ["tags", "label", *settings.columns]
        return ["id", "text", *read, *self._plan.source.keep]

    def _check_amounts(self, metrics: dict[str, Any]) -> dict[str, int]:
        amounts = {name: metrics[name] for name in ("pages", "text_bytes")}
        for name, before in self._latest.amounts.items():
            if amounts[name] < LEAST_SHARE * before and not self._settings.allow_shrink:
                raise InputShrank(
                    f"The input has shrunk from {before:,} to {amounts[name]:,} "
                    f"{name.replace('_', ' ')}, so the published run stays. If that is right, "
                    "run once with --allow-shrink."
                )
        return amounts

    @cached_property
    def _ingested(self) -> dict[str, Any]:
        return self._metrics(INGEST)

    def _metrics(self, stage: str) -> dict[str, Any]:
        return (self._place(stage) / "metrics.json").read_json()

    def _place(self, stage: str) -> Location:
        return self._output.root / self._results[stage].folder
