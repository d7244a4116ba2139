"""A run in the making: each stage stands, is taken over from a killed attempt, or is redone."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from mvlib.corpus.parsed import ParsedFiles
from mvlib.engine import Engine
from mvlib.errors import InputShrank, MvlibError, SettingError
from mvlib.fingerprints import fingerprint
from mvlib.history import History
from mvlib.lineage import Lineage
from mvlib.progress import log
from mvlib.report.changes import change_sections, describe_run
from mvlib.report.render import render_html, render_summary
from mvlib.runs.checkpoints import StoredCheckpoints
from mvlib.runs.lock import Confirm
from mvlib.runs.models import MODEL, ModelFile
from mvlib.runs.result import MANIFEST, METRICS, read_manifest
from mvlib.schedule import changes, recipes
from mvlib.schedule.output import CHECKPOINTS, INGEST, PARSED, Output, Result, Run
from mvlib.schedule.plan import Plan
from mvlib.schedule.sources import Sizes, has_returned, likeness
from mvlib.schedule.work import MODELS, Work
from mvlib.settings.base import JobSettings
from mvlib.settings.schedule import RunSettings
from mvlib.stages.job import Job
from mvlib.storage import Location

# Of the published run's pages, text and tagged pages.
LEAST_SHARE = 0.5
AMOUNTS = "pages", "text_bytes", "tagged_pages"
FEW_TAGGED_PAGES = 50  # so few may halve by chance
# Before a run that loses this share of the pages, the last one is kept to roll back to.
NOTABLE_LOSS = 0.02
HISTORY = ModelFile("history.npz", (History,))
# An inherited model would outweigh a change in these.
SHAPING_SETTINGS = {"leaves", "depth", "landmarks"}


class Draft(ExitStack):
    """Its stages share one engine, which starts when the first needs it and stops on exit."""

    def __init__(
        self,
        plan: Plan,
        settings: RunSettings,
        output: Output,
        latest: Run,
        folder: str,
        input_sizes: Sizes,
        confirm: Confirm,
    ) -> None:
        super().__init__()
        self._confirm = confirm
        self._plan, self._settings, self._output = plan, settings, output
        self._latest, self._folder = latest, folder
        self._closest = self._closest_run(input_sizes)
        self._results = dict(latest.results)
        self._next_ids = dict(latest.next_ids)
        self._work = Work(plan, partial(self._place, INGEST))
        self._engine: Engine | None = None

    def complete(self, ingest_basis: str, signature: str) -> tuple[Run, str]:
        """The run, whole but not yet published, and its summary."""
        self._check_names()
        ingested = self._update_pages(ingest_basis)
        amounts = self._checked_amounts(ingested)
        for stage in self._plan.stages:
            columns = [ingested["fingerprints"][name] for name in self._work.columns_read(stage)]
            basis = fingerprint(recipes.stage(self._plan, stage), columns)
            if stage in MODELS:
                self._update_model(stage, basis)
            elif not self._stands(stage, basis):
                self._redo(stage, stage, basis, self._work.count)

        stages = [INGEST, *self._plan.stages]
        folders = {stage: self._results[stage].folder for stage in stages}
        report = describe_run(self._folder, folders, {s: self._metrics(s) for s in stages})
        page = self._output.root / self._folder / "report.html"
        page.write_bytes(render_html(report).encode())
        latest = self._latest
        fallbacks = latest.fallbacks_after_loss() if self._has_lost(amounts) else latest.fallbacks
        run = Run(
            self._folder,
            signature,
            stages,
            self._results,
            amounts,
            self._next_ids,
            latest.folder,
            fallbacks,
        )
        return run, f"{render_summary(report)}\n\nWrote {page}"

    def _closest_run(self, input_sizes: Sizes) -> Run:
        """Choose the run whose models to start from: the last, unless lost input has returned."""
        if not (fallbacks := self._output.published(self._latest.fallbacks)):
            return self._latest
        last = self._output.input_of(self._latest)
        choices = [(self._latest, last)]
        for run in fallbacks:
            if has_returned(earlier := self._output.input_of(run), last, input_sizes):
                choices.append((run, earlier))
        return max(choices, key=lambda choice: likeness(choice[1], input_sizes))[0]

    def _has_lost(self, amounts: dict[str, int]) -> bool:
        """Whether this run lacks some of the last one's input, or a group that the user named."""
        if any(amounts[a] < (1 - NOTABLE_LOSS) * n for a, n in self._latest.amounts.items()):
            return True
        for stage, names in self._plan.names.items():
            if stage in self._plan.stages and self._results[stage].folder.startswith(self._folder):
                groups = self._metrics(stage).get("changes", {}).get("groups", [])
                if any(group["change"] == "gone" and group["id"] in names for group in groups):
                    return True
        return False

    def _check_names(self) -> None:
        for stage in self._plan.stages:
            if self._plan.names.get(stage) and not self._next_ids.get(stage):
                raise SettingError(
                    f"{Location.of(self._plan.output.names or '')} has names under [{stage}], "
                    f"but {self._output.root} has given out no such ids yet, so they would land "
                    "on unrelated groups. Run once without them, then name the ids of that run."
                )

    def _update_pages(self, basis: str) -> dict[str, Any]:
        """Returns their metrics."""
        # Reading again gives files that were skipped as damaged another try.
        if self._settings.fresh or not self._stands(INGEST, basis):
            parsed = ParsedFiles(self._output.root / PARSED, recipes.parsing(self._plan))

            def ingest(job: Job) -> None:
                self._work.ingest(job, parsed)
                self._checked_amounts(job.metrics)  # missing files may yet come back
                parsed.forget_unused()

            self._redo(INGEST, INGEST, basis, ingest)
        return self._metrics(INGEST)

    def _update_model(self, stage: str, basis: str) -> None:
        old, names = self._results.get(stage, Result()), recipes.names(self._plan, stage)
        is_fitted = self._stands(stage, basis) and not self._settings.fresh
        if is_fitted and names == old.names:
            return
        start = self._closest.results.get(stage, old)
        if is_fitted or not self._output.holds(start):
            start = old
        # For new names alone, the finished fit's checkpoints give the same model again.
        key = old.fit if is_fitted else fingerprint(basis, start.folder, self._settings.fresh)
        self._redo(stage, MODELS[stage].command, basis, partial(self._fit, stage, old, start, key))
        self._results[stage] = replace(self._results[stage], fit=key, names=names)
        self._next_ids[stage] = self._metrics(stage)["next_id"]

    def _fit(self, stage: str, last: Result, start: Result, key: str, job: Job) -> None:
        kind, root = MODELS[stage], self._output.root
        parent = root / start.folder
        model = self._inherit(kind.model_file.read, parent) if start.folder else None
        lineage = Lineage(
            parent=model,
            is_warm=bool(model) and not self._settings.fresh and self._keeps_shape(stage, parent),
            next_id=self._next_ids.get(stage, 0),
            names=self._plan.names.get(stage, {}),
            terms={id: group["terms"] for id, group in self._groups(stage, start).items()},
            checkpoints=StoredCheckpoints(root / CHECKPOINTS / stage, key, kind.model_file.classes),
            history=self._history(last),
            save_history=partial(HISTORY.write, job.result),
        )
        self._work.fit(job, stage, lineage)
        before = self._groups(stage, last)
        after = kind.layout.read_groups(job.result.place(kind.layout.groups))
        job.metrics["next_id"] = max(lineage.next_id, max(after) + 1)
        if strays := sorted(lineage.names.keys() - after):
            job.report.warnings.append(
                f"Your names for {strays} fit no {kind.layout.id} here. "
                "Each returns if its pages form a group again."
            )
        if before and (items := root / last.folder / kind.layout.items).is_folder():
            # A stage that was switched off may have been fitted to other pages than the last run's.
            old_pages = root / self._latest.results[INGEST].folder / "pages"
            sides = (
                changes.Side(items, old_pages if stage in self._latest.stages else None),
                changes.Side(job.result.place(kind.layout.items), self._place(INGEST) / "pages"),
            )
            with job.phase("changes", "Comparing with the last run"):
                job.metrics["changes"] = changes.compare(job, sides, kind.layout, before, after)
            job.report.sections += change_sections(job.metrics)

    def _groups(self, stage: str, result: Result) -> changes.Groups:
        layout = MODELS[stage].layout
        table = self._output.root / result.folder / layout.groups
        return (result.folder and self._inherit(layout.read_groups, table)) or {}

    def _history(self, result: Result) -> History:
        folder = self._output.root / result.folder
        is_there = result.folder and (folder / MODEL / HISTORY.name).is_file()
        return (is_there and self._inherit(HISTORY.read, folder)) or History()

    def _inherit(self, read: Callable[[Location], Any], place: Location) -> Any:
        """A part of the last result that ids depend on. Only --fresh does without it."""
        try:
            return read(place)
        except (ValueError, FileNotFoundError):
            if self._settings.fresh:
                return None
            raise MvlibError(
                f"What {place} held is damaged or gone, and ids and names depend on it. "
                "Restore it, roll back to an earlier run, or run with --fresh."
            ) from None

    def _keeps_shape(self, stage: str, parent: Location) -> bool:
        settings = self._plan.stages[stage][0].model_dump(include=SHAPING_SETTINGS)
        is_finished = (parent / MANIFEST).is_file()
        return is_finished and settings.items() <= read_manifest(parent)["settings"].items()

    def _stands(self, stage: str, basis: str) -> bool:
        result = self._results.get(stage, Result())
        return result.basis == basis and self._output.holds(result)

    def _redo(self, stage: str, command: str, basis: str, work: Callable[[Job], None]) -> None:
        result = Result(f"{self._folder}/{stage}", basis)
        out = self._output.root / result.folder
        if (out / MANIFEST).is_file():
            log.info("Stage %s was finished by an earlier attempt", stage)
        else:
            log.info("Stage %s", stage)
            self._confirm()
            out.delete()
            settings = JobSettings(out=out.uri, **self._plan.engine.model_dump())
            work(job := Job(settings, self, self._confirm, self._engine))
            self._engine = job.engine
            job.metrics |= {"title": job.report.title, "warnings": job.report.warnings}
            job.finish(command, [self._plan.source, *self._plan.stages.get(stage, [])])
        self._results[stage] = result

    def _checked_amounts(self, metrics: dict[str, Any]) -> dict[str, int]:
        amounts = {name: metrics[name] for name in AMOUNTS}
        for name, before in self._latest.amounts.items():
            is_noise = name == "tagged_pages" and before < FEW_TAGGED_PAGES
            if amounts[name] < LEAST_SHARE * before and not (
                is_noise or self._settings.allow_shrink
            ):
                raise InputShrank(
                    f"The input has shrunk from {before:,} to {amounts[name]:,} "
                    f"{name.replace('_', ' ')}, so the published run stays. If that is right, "
                    "run once with --allow-shrink."
                )
        return amounts

    def _metrics(self, stage: str) -> dict[str, Any]:
        return (self._place(stage) / METRICS).read_json()

    def _place(self, stage: str) -> Location:
        return self._output.root / self._results[stage].folder
