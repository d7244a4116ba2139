"""A run in the making: each stage is current, is taken over from a killed attempt, or is redone."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from mvlib.commands.job import Job
from mvlib.engine import Engine
from mvlib.errors import InputShrank, MvlibError, SettingError
from mvlib.features.encoders import Encodings, check_encoder
from mvlib.models.files import MODEL, check_kind, find_model, model_file, read_model
from mvlib.models.history import History
from mvlib.models.matching import Previous
from mvlib.progress import log
from mvlib.report.changes import change_sections, describe_run
from mvlib.report.render import render_html, render_summary
from mvlib.results.checkpoints import StoredCheckpoints
from mvlib.results.folder import MANIFEST, METRICS
from mvlib.results.lock import Confirm
from mvlib.schedule import cache_keys, changes
from mvlib.schedule.config import IMPLIED, MODEL_STAGES, RunConfig
from mvlib.schedule.output import CHECKPOINTS, INGEST, PARSED, Output, RunRecord, StageRecord
from mvlib.schedule.shrinkage import Sizes, has_returned, likeness
from mvlib.schedule.stages import StageRunner
from mvlib.settings.base import JobSettings
from mvlib.settings.schedule import RunSettings
from mvlib.sources.parse_cache import ParseCache
from mvlib.storage import Location
from mvlib.utils.caches import fingerprint
from mvlib.utils.packing import Packed, pack

# Of the published run's pages, text and tagged pages.
LEAST_SHARE = 0.5
AMOUNTS = "pages", "text_bytes", "tagged_pages"
FEW_TAGGED_PAGES = 50  # so few may halve by chance
# Before a run that loses this share of the pages, the last one is kept to roll back to.
NOTABLE_LOSS = 0.02
HISTORY, ENCODINGS = "history.npz", "encodings.npz"  # beside the model
# A warm start would outweigh a change in these.
SHAPING_SETTINGS = {"leaves", "depth", "landmarks", "encoder"}


class PendingRun(ExitStack):
    """An unpublished run. Its stages share an engine, which starts on demand and stops on exit."""

    def __init__(
        self,
        config: RunConfig,
        settings: RunSettings,
        output: Output,
        latest: RunRecord,
        folder: str,
        input_sizes: Sizes,
        confirm: Confirm,
    ) -> None:
        super().__init__()
        self._confirm = confirm
        self._config, self._settings, self._output = config, settings, output
        self._latest, self._folder = latest, folder
        self._closest = self._closest_run(input_sizes)
        self._results = dict(latest.results)
        self._next_ids = dict(latest.next_ids)
        self._stages = StageRunner(config, partial(self._place, INGEST))
        self._engine: Engine | None = None

    def complete(self, ingest_basis: str, signature: str) -> tuple[RunRecord, str]:
        """Bring every stage up to date. Returns the unpublished run, and its summary."""
        self._check_names()
        for stage, path in self._config.starts.items():
            if path and stage not in self._results:
                find_model(path)  # a wrong path should not wait for the pages to be read
        for groups in self._config.stages.values():
            check_encoder(getattr(groups[0], "encoder", None))
        ingested = self._update_pages(ingest_basis)
        amounts = self._checked_amounts(ingested)
        for stage in self._config.stages:
            columns = [ingested["fingerprints"][name] for name in self._stages.columns_read(stage)]
            basis = fingerprint(cache_keys.stage(self._config, stage), columns)
            if stage in MODEL_STAGES:
                self._update_model(stage, basis)
            elif not self._is_current(stage, basis):
                self._redo(stage, stage, basis, self._stages.count)

        stages = [INGEST, *self._config.stages]
        folders = {stage: self._results[stage].folder for stage in stages}
        report = describe_run(self._folder, folders, {s: self._metrics(s) for s in stages})
        page = self._output.root / self._folder / "report.html"
        page.write_bytes(render_html(report).encode())
        run = RunRecord(self._folder, signature, stages, self._results, amounts, self._next_ids)
        spared = self._latest.rollback_runs
        if self._has_lost(amounts):
            spared = self._latest.rollback_runs_after_loss()
        run = replace(run, parent=self._latest.folder, rollback_runs=spared)
        return run, f"{render_summary(report)}\n\nWrote {page}"

    def _closest_run(self, input_sizes: Sizes) -> RunRecord:
        """Choose the run whose models to start from: the last, unless lost input has returned."""
        if not (rollback_runs := self._output.published(self._latest.rollback_runs)):
            return self._latest
        last = self._output.input_of(self._latest)
        choices = [(self._latest, last)]
        for run in rollback_runs:
            if has_returned(earlier := self._output.input_of(run), last, input_sizes):
                choices.append((run, earlier))
        return max(choices, key=lambda choice: likeness(choice[1], input_sizes))[0]

    def _has_lost(self, amounts: dict[str, int]) -> bool:
        """Tell whether this run lacks some of the last one's input, or a named group."""
        if any(amounts[a] < (1 - NOTABLE_LOSS) * n for a, n in self._latest.amounts.items()):
            return True
        for stage, names in self._config.names.items():
            if self._results.get(stage, StageRecord()).folder.startswith(self._folder):
                groups = self._metrics(stage).get("changes", {}).get("groups", [])
                if any(group["change"] == "gone" and group["id"] in names for group in groups):
                    return True
        return False

    def _check_names(self) -> None:
        for stage in self._config.stages:
            has_ids = self._next_ids.get(stage) or self._config.starts.get(stage)
            if self._config.names.get(stage) and not has_ids:
                raise SettingError(
                    f"{Location.of(self._config.output.names or '')} has names under [{stage}], "
                    f"but {self._output.root} has given out no such ids yet, so they would land "
                    "on unrelated groups. Run once without them, then name the ids of that run."
                )

    def _update_pages(self, basis: str) -> dict[str, Any]:
        """Read the pages again unless they are current, and return their metrics."""
        # Reading again gives files that were skipped as damaged another try.
        if self._settings.fresh or not self._is_current(INGEST, basis):
            parsed = ParseCache(self._output.root / PARSED, cache_keys.parsing(self._config))

            def ingest(job: Job) -> None:
                self._stages.ingest(job, parsed)
                self._checked_amounts(job.metrics)  # missing files may yet come back
                parsed.forget_unused()

            self._redo(INGEST, INGEST, basis, ingest)
        return self._metrics(INGEST)

    def _update_model(self, stage: str, basis: str) -> None:
        old, names = self._results.get(stage, StageRecord()), cache_keys.names(self._config, stage)
        is_fitted = self._is_current(stage, basis) and not self._settings.fresh
        if is_fitted and names == old.names:
            return
        start = self._closest.results.get(stage, old)
        if is_fitted or not self._output.holds(start):
            start = old
        origin = start.folder or self._config.starts[stage]
        # For new names alone, the finished fit's checkpoints give the same model again.
        key = old.fit if is_fitted else fingerprint(basis, origin, self._settings.fresh)
        fit = partial(self._fit, stage, old, start, key)
        self._redo(stage, MODEL_STAGES[stage].command, basis, fit)
        self._results[stage] = replace(self._results[stage], fit=key, names=names)
        self._next_ids[stage] = self._metrics(stage)["next_id"]

    def _fit(self, stage: str, last: StageRecord, start: StageRecord, key: str, job: Job) -> None:
        kind, root = MODEL_STAGES[stage], self._output.root
        model = self._model(stage, start) if start.folder else self._first_model(stage)
        shape = self._config.stages[stage][0].model_dump(include=SHAPING_SETTINGS).items()
        keeps_shape = bool(model) and shape <= dict(model.settings).items()
        history = root / last.folder / MODEL / HISTORY
        previous = Previous(
            model=model,
            warm_start=keeps_shape and not self._settings.fresh,
            next_id=max(self._next_ids.get(stage, 0), int(model.ids.max()) + 1 if model else 0),
            names=self._config.names.get(stage, {}),
            checkpoints=StoredCheckpoints(root / CHECKPOINTS / stage, key),
            history=(history.is_file() and self._read(_unpack, history)) or History(),
            encodings=_read_encodings(root / last.folder / MODEL / ENCODINGS),
        )
        fitted = self._stages.fit(job, stage, previous)
        (job.result.place(MODEL) / HISTORY).write_bytes(pack(fitted.history))
        if fitted.encodings:
            (job.result.place(MODEL) / ENCODINGS).write_bytes(pack(fitted.encodings))

        before = last.folder and (model if last == start else self._model(stage, last))
        after = changes.groups_by_id(fitted.model.groups)
        job.metrics["next_id"] = max(previous.next_id, max(after) + 1)
        if strays := sorted(previous.names.keys() - after):
            job.report.warnings.append(
                f"Your names for {strays} fit no {kind.group} here. "
                "Each returns if its pages form a group again."
            )
        if before and (items := root / last.folder / kind.assignments).is_folder():
            # A stage that was switched off may have been fitted to other pages than the last run's.
            old_pages = root / self._latest.results[INGEST].folder / "pages"
            sides = (
                changes.Side(items, old_pages if stage in self._latest.stages else None),
                changes.Side(job.result.place(kind.assignments), self._place(INGEST) / "pages"),
            )
            old = changes.groups_by_id(before.groups)
            with job.phase("changes", "Comparing with the last run"):
                job.metrics["changes"] = changes.compare(job, sides, kind.group, old, after)
            job.report.sections += change_sections(job.metrics)

    def _first_model(self, stage: str) -> Any:
        """Load the model that a stage's first run is to start from, if the user names one."""
        if not (path := self._config.starts[stage]):
            return None
        model = read_model(file := find_model(path)).model
        check_kind(model, MODEL_STAGES[stage], file)
        if stage in IMPLIED and (of := model.settings.of or "pages") != IMPLIED[stage]["of"]:
            raise SettingError(f"{file} holds facets of {of}, so [{stage}] cannot use it.")
        return model

    def _model(self, stage: str, result: StageRecord) -> Any:
        file = model_file(self._output.root / result.folder / MODEL, MODEL_STAGES[stage])
        return self._read(lambda file: read_model(file).model, file)

    def _read(self, read: Callable[[Location], Any], place: Location) -> Any:
        """Read a part of the last result that ids depend on. Only --fresh does without it."""
        try:
            return read(place)
        except (ValueError, FileNotFoundError):
            if self._settings.fresh:
                return None
            raise MvlibError(
                f"What {place} held is damaged or gone, and ids and names depend on it. "
                "Restore it, roll back to an earlier run, or run with --fresh."
            ) from None

    def _is_current(self, stage: str, basis: str) -> bool:
        result = self._results.get(stage, StageRecord())
        return result.basis == basis and self._output.holds(result)

    def _redo(self, stage: str, command: str, basis: str, work: Callable[[Job], None]) -> None:
        result = StageRecord(f"{self._folder}/{stage}", basis)
        out = self._output.root / result.folder
        if (out / MANIFEST).is_file():
            log.info("Stage %s was finished by an earlier attempt", stage)
        else:
            log.info("Stage %s", stage)
            self._confirm()
            out.delete()
            settings = JobSettings(out=out.uri, **self._config.engine.model_dump())
            work(job := Job(settings, self, self._confirm, self._engine))
            self._engine = job.engine
            job.metrics |= {"title": job.report.title, "warnings": job.report.warnings}
            job.finish(command, [self._config.source, *self._config.stages.get(stage, [])])
        self._results[stage] = result

    def _checked_amounts(self, metrics: dict[str, Any]) -> dict[str, int]:
        amounts = {name: metrics[name] for name in AMOUNTS}
        for name, before in self._latest.amounts.items():
            is_noise = name == "tagged_pages" and before < FEW_TAGGED_PAGES
            has_shrunk = amounts[name] < LEAST_SHARE * before and not is_noise
            if has_shrunk and not self._settings.allow_shrink:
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


def _read_encodings(file: Location) -> Encodings | None:
    with suppress(FileNotFoundError, MvlibError):  # doing without them only costs time
        return _unpack(file)
    return None


def _unpack(file: Location) -> Any:
    return Packed(file.read_bytes(), file).unpack()
