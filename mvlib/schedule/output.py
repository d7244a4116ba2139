"""The output folder of scheduled runs: what is published, and what may be deleted."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import mvlib
from mvlib.errors import MvlibError
from mvlib.results.folder import (
    CLAIM,
    FORMAT_VERSION,
    LATEST,
    MANIFEST,
    SCHEDULED,
    check_format,
    first_file_among,
    read_manifest,
)
from mvlib.storage import Location

INGEST = "ingest"  # the first stage
RUNS, PARSED, CHECKPOINTS = "runs", "parsed", "checkpoints"
# A copy of latest.json, put in a run's folder once it is published.
RECORD = "run.json"
RUN_NAME = re.compile(r"\d{6}-\d{8}T\d{6}Z-[0-9a-f]+")


@dataclass(frozen=True)
class StageRecord:
    """A stage's last result."""

    folder: str = ""  # relative to the output
    basis: str = ""  # a fingerprint of its input and settings
    fit: str = ""  # the key of its checkpoints
    names: str = ""  # a fingerprint of the user's


@dataclass(frozen=True)
class RunRecord:
    folder: str = ""
    signature: str = ""  # a fingerprint of all that decided it
    stages: list[str] = field(default_factory=list)
    # Of stages that were switched off too, so that their ids go on when they come back.
    results: dict[str, StageRecord] = field(default_factory=dict)
    amounts: dict[str, int] = field(default_factory=dict)  # of input
    next_ids: dict[str, int] = field(default_factory=dict)
    parent: str = ""  # the run that it went on from
    # Runs from before pages or names were lost, with their numbers of pages. Pruning spares them.
    rollback_runs: dict[str, int] = field(default_factory=dict)

    @classmethod
    def read(cls, file: Location) -> "RunRecord":
        try:
            stored = file.read_json()
            check_format(stored, file)
            results = {stage: StageRecord(**result) for stage, result in stored["results"].items()}
            shared = {name: stored[name] for name in ("signature", "next_ids")}
            shared |= {name: stored[name] for name in stored.keys() & {"parent", "rollback_runs"}}
            stages, amounts = [*stored["stages"]], stored["input"]
            return cls(stored["run"], stages=stages, results=results, amounts=amounts, **shared)
        except MvlibError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            remedy = f"Replace it with the {RECORD} of a folder under {RUNS}/."
            raise MvlibError(f"{file} is damaged. {remedy}") from None

    def rollback_runs_after_loss(self) -> dict[str, int]:
        """Return this run, and the fullest earlier one if the input has not recovered since."""
        n_pages = self.amounts["pages"]
        fuller = sorted((n, folder) for folder, n in self.rollback_runs.items() if n > n_pages)
        return {folder: n for n, folder in fuller[-1:]} | {self.folder: n_pages}

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "mvlib_version": mvlib.__version__,
            "run": self.folder,
            "published": datetime.now(UTC).isoformat(timespec="seconds"),
            "stages": {stage: self.results[stage].folder for stage in self.stages},
            "input": self.amounts,
            "signature": self.signature,
            "next_ids": self.next_ids,
            "parent": self.parent,
            "rollback_runs": self.rollback_runs,
            "results": {stage: asdict(result) for stage, result in self.results.items()},
        }


class Output:
    """The output folder. Creating one only checks it; hold its lock for everything else."""

    def __init__(self, root: Location) -> None:
        self.root = root
        if root.is_file():
            raise MvlibError(f"{root} is a file. Set output to a new or empty folder.")
        found = [name for name in root.children() if not name.startswith(".")]
        is_ours = (root / CLAIM).is_file() or {LATEST, RUNS} <= set(found)
        if (MANIFEST in found or not is_ours) and (stray := first_file_among(root, found)):
            raise MvlibError(
                f"{root} holds files that `mvlib run` did not write, such as {stray}. "
                "Set output to a new or empty folder."
            )

    def claim(self) -> None:
        """Mark the folder as mvlib's, which also keeps it from being read as input."""
        if not (self.root / CLAIM).is_file():
            (self.root / CLAIM).write_json(SCHEDULED)

    def latest(self) -> RunRecord:
        """Return the run to go on from: the newest, unless the user has rolled back."""
        folder = next(filter(self._was_published, reversed(self._runs())), None)
        newest = RunRecord.read(self.root / folder / RECORD) if folder else RunRecord()
        if not (self.root / LATEST).is_file():
            return replace(newest, signature="")
        latest = RunRecord.read(self.root / LATEST)
        if self._was_published(latest.folder):
            return replace(latest, next_ids=newest.next_ids)
        (self.root / latest.folder / RECORD).write_bytes((self.root / LATEST).read_bytes())
        return latest

    def published(self, folders: Iterable[str]) -> list[RunRecord]:
        """Read those of these runs that are still there."""
        records = (self.root / folder / RECORD for folder in folders if folder)
        return [RunRecord.read(file) for file in records if file.is_file()]

    def input_of(self, run: RunRecord) -> dict[str, int]:
        """Return the size of each file that a run read; nothing if its pages have been deleted."""
        manifest = self.root / run.results.get(INGEST, StageRecord()).folder / MANIFEST
        inputs = manifest.read_json()["inputs"] if manifest.is_file() else []
        return {file["path"]: file["size"] for file in inputs}

    def holds(self, result: StageRecord) -> bool:
        folder = self.root / result.folder
        found = set(folder.children()) if result.folder else set()
        return MANIFEST in found and found.issuperset(read_manifest(folder)["contents"])

    def folder_for(self, attempt: str) -> str:
        """Return the folder of a killed run that set out to do the same, or else a new one."""
        last = max(self._runs(), default=f"{RUNS}/0-")
        if last.endswith(attempt) and not self._was_published(last):
            return last
        number = int(last.removeprefix(f"{RUNS}/").partition("-")[0]) + 1
        return f"{RUNS}/{number:06}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{attempt}"

    def publish(self, run: RunRecord) -> None:
        """Make a run the latest. Readers see the old or the new, as one file is replaced."""
        record = run.to_json()
        (self.root / LATEST).write_json(record)
        (self.root / run.folder / RECORD).write_json(record)

    def drop_attempts(self, but: str) -> None:
        """Delete what killed and failed runs have left since the last one was published."""
        for folder in reversed(self._runs()):
            if self._was_published(folder):
                return
            if folder != but:
                (self.root / folder).delete()

    def prune(self, latest: RunRecord, n_kept: int) -> None:
        """Delete all but the newest runs and those to roll back to, sparing what they refer to."""
        kept = {*list(filter(self._was_published, self._runs()))[-n_kept:], latest.folder}
        # After a rollback, the run before this one is not among the newest.
        spared = [*latest.rollback_runs, *([latest.parent] if n_kept > 1 else [])]
        runs = self.published([*kept, *spared])
        kept = {run.folder for run in runs}
        needed = {result.folder for run in runs for result in run.results.values()}
        for folder in set(self._runs()) - kept:
            (self.root / folder / RECORD).delete()  # first, so that a half-deleted run is none
            parts = {f"{folder}/{name}" for name in (self.root / folder).children()}
            unneeded = {folder} if parts.isdisjoint(needed) else parts - needed
            for name in unneeded:
                (self.root / name).delete()

    def _runs(self) -> list[str]:
        """List the runs' folders, oldest first."""
        names = filter(RUN_NAME.fullmatch, (self.root / RUNS).children())
        return [f"{RUNS}/{name}" for name in names]

    def _was_published(self, folder: str) -> bool:
        return (self.root / folder / RECORD).is_file()
