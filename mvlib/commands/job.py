"""What every command does around its own work: engine, timing, metrics, report and manifest."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

import mvlib
from mvlib import progress
from mvlib.engine import Engine
from mvlib.engine.launch import start_engine
from mvlib.errors import MvlibError
from mvlib.models.registry import BY_COMMAND
from mvlib.report.content import Report
from mvlib.report.render import render_html, render_summary
from mvlib.results.folder import METRICS, ResultFolder, swap_in_replacement
from mvlib.results.lock import Confirm, locked
from mvlib.results.probe import check_from_executors
from mvlib.settings.base import JobSettings, Settings
from mvlib.sources.patterns import covers
from mvlib.storage import Location, redacted


class Job:
    """One command's run. A command finds its input, calls `start`, then computes and writes."""

    def __init__(
        self,
        settings: JobSettings,
        cleanup: ExitStack,
        confirm: Confirm,
        engine: Engine | None = None,
    ) -> None:
        self.settings = settings
        self.seed = settings.seed
        self.result = ResultFolder(Location.of(settings.out), settings.overwrite, confirm)
        self.report = Report()
        self.inputs: list[dict[str, Any]] = []
        self.metrics: dict[str, Any] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self.engine = engine
        self._cleanup, self._confirm = cleanup, confirm

    def start(self, local_bytes: int | None, inputs: Sequence[Location] = ()) -> Engine:
        """Return the engine, started on first use. `local_bytes` is None if any input is remote."""
        if self.engine is None:
            settings = self.settings
            launch = start_engine(settings.engine, settings.master, local_bytes, settings.verbose)
            with self.phase("start", "Starting"):
                self.engine = self._cleanup.enter_context(launch)
                check_from_executors(self.engine, self.result.out, inputs)
        return self.engine

    def refuse_to_replace(self, what: str, places: Sequence[Location]) -> None:
        """Refuse to replace a result that holds any of these."""
        out = self.result.out
        if any(covers(str(out / name), place) for name in self.result.previous for place in places):
            raise MvlibError(
                f"{out} holds {what}, which the new result would delete. Give --out another folder."
            )

    @contextmanager
    def phase(self, name: str, description: str) -> Iterator[None]:
        """Show the work as `description`, and add its time to `seconds[name]`."""
        started = time.perf_counter()
        with progress.phase(description):
            yield
        self.seconds[name] += time.perf_counter() - started

    @contextmanager
    def part(self, command: str, groups: Sequence[Settings]) -> Iterator["Job"]:
        """Yield a job on the same engine, whose result is published as a folder of this one."""
        settings = self.settings.model_copy(update={"out": self.result.place(command).uri})
        part = Job(settings, self._cleanup, self._confirm, self.engine)
        yield part
        part.finish(command, groups)
        for name, seconds in part.seconds.items():
            self.seconds[name] += seconds

    def finish(self, command: str, groups: Sequence[Settings]) -> str:
        """Publish the result, and return its summary."""
        if self.report.sections:
            with self.phase("report", "Writing the report"):
                self.result.place("report.html").write_bytes(render_html(self.report).encode())
        seconds = {name: round(value, 3) for name, value in self.seconds.items()}
        self.result.place(METRICS).write_json(self.metrics | {"seconds": seconds})
        settings = {key: value for group in groups for key, value in group.model_dump().items()}
        manifest = {
            "mvlib_version": mvlib.__version__,
            "command": command,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "engine": self.engine and self.engine.name,
            "settings": _without_secrets(settings) | {"seed": self.seed},
        }
        self.result.publish(manifest | {"inputs": self.inputs})
        shown = self.result.out / "report.html" if self.report.sections else self.result.out
        return f"{render_summary(self.report)}\n\nWrote {shown}"


def execute(command: str, settings: JobSettings, groups: Sequence[Settings]) -> str:
    """Run a command to its published result, and return the summary."""
    with ExitStack() as cleanup:
        out = Location.of(settings.out)
        ResultFolder(out, settings.overwrite)  # refuses a folder before a lock is put in it
        confirm = cleanup.enter_context(locked(out))
        swap_in_replacement(out)
        job = Job(settings, cleanup, confirm)
        if kind := BY_COMMAND.get(command):
            import_module("mvlib.commands.fit").run(job, kind, *groups)
        else:
            import_module(f"mvlib.commands.{command}").run(job, *groups)
        return job.finish(command, groups)


def _without_secrets(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {key: _without_secrets(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return list(map(_without_secrets, setting))
    return redacted(setting) if isinstance(setting, str) else setting
