"""The output folder of scheduled runs: what is published, and what may be deleted."""

import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import mvlib
from mvlib.errors import MvlibError
from mvlib.runs.result import CLAIM, FORMAT_VERSION, MANIFEST, check_format
from mvlib.storage import Location

LATEST, RUNS, PARSED, CHECKPOINTS = "latest.json", "runs", "parsed", "checkpoints"
# Written last in a run's folder. latest.json is a copy of one.
RECORD = "run.json"
RUN_NAME = re.compile(r"(\d{6,})-\d{8}T\d{6}Z-([0-9a-f]+)")


@dataclass(frozen=True)
class Result:
    """A stage's last result."""

    folder: str = ""  # relative to the output
    basis: str = ""  # a fingerprint of its input and settings
    fit: str = ""  # the key of its checkpoints
    names: str = ""  # a fingerprint of the user's
    next_id: int = 0


@dataclass(frozen=True)
class Run:
    folder: str = ""
    signature: str = ""  # a fingerprint of all that decided it
    stages: list[str] = field(default_factory=list)
    # Of stages that were switched off too, so that their ids go on when they come back.
    results: dict[str, Result] = field(default_factory=dict)
    amounts: dict[str, int] = field(default_factory=dict)  # of input

    @classmethod
    def read(cls, file: Location) -> "Run":
        try:
            stored = file.read_json()
            check_format(stored, file)
            results = {stage: Result(**result) for stage, result in stored["results"].items()}
            return cls(
                stored["run"], stored["signature"], [*stored["stages"]], results, stored["input"]
            )
        except MvlibError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            remedy = f"Replace it with the {RECORD} of a folder under {RUNS}/."
            raise MvlibError(f"{file} is damaged. {remedy}") from None

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "mvlib_version": mvlib.__version__,
            "run": self.folder,
            "published": datetime.now(UTC).isoformat(timespec="seconds"),
            "stages": {stage: self.results[stage].folder for stage in self.stages},
            "input": self.amounts,
            "signature": self.signature,
            "results": {stage: asdict(result) for stage, result in self.results.items()},
        }


class Output:
    """Creating one checks the folder and changes nothing. Hold its lock for everything else."""

    def __init__(self, root: Location) -> None:
        self.root = root
        if root.is_file():
            raise MvlibError(f"{root} is a file. Set output to a new or empty folder.")
        found = [name for name in root.children() if not name.startswith(".")]
        is_ours = (root / CLAIM).is_file() or {LATEST, RUNS} <= set(found)
        if MANIFEST in found or (found and not is_ours):
            raise MvlibError(
                f"{root} holds files that `mvlib run` did not write, such as {found[0]}. "
                "Set output to a new or empty folder."
            )

    def claim(self) -> None:
        """Mark the folder as mvlib's, which also keeps it from being read as input."""
        if not (self.root / CLAIM).is_file():
            (self.root / CLAIM).write_json([])

    def latest(self) -> Run:
        file = self.root / LATEST
        return Run.read(file) if file.is_file() else Run()

    def holds(self, result: Result) -> bool:
        return bool(result.folder) and (self.root / result.folder / MANIFEST).is_file()

    def folder_for(self, attempt: str) -> str:
        """The folder of a killed run that set out to do the same, or else a new one."""
        runs = self._runs()
        for name, (_, its_attempt) in runs.items():
            if its_attempt == attempt:
                return f"{RUNS}/{name}"
        number = 1 + max((number for number, _ in runs.values()), default=0)
        return f"{RUNS}/{number:06}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{attempt}"

    def publish(self, run: Run) -> None:
        """Readers see the old run or the new one, since a file is replaced whole."""
        record = run.to_json()
        (self.root / run.folder / RECORD).write_json(record)
        (self.root / LATEST).write_json(record)

    def prune(self, latest: Run, keep_runs: int | None, under_way: str = "") -> None:
        """Delete unfinished runs, and any beyond `keep_runs`, except what a kept run refers to."""
        folders = [f"{RUNS}/{name}" for name in self._runs()]
        finished = [folder for folder in folders if (self.root / folder / RECORD).is_file()]
        kept = {*finished[-(keep_runs or 0) :], latest.folder, under_way}
        if kept.issuperset(folders):
            return
        runs = [latest, *(Run.read(self.root / f / RECORD) for f in finished if f in kept)]
        needed = {result.folder for run in runs for result in run.results.values()}
        for folder in set(folders) - kept:
            (self.root / folder / RECORD).delete()  # first, so that a half-deleted run is none
            parts = {f"{folder}/{name}" for name in (self.root / folder).children()}
            for part in parts - needed if parts & needed else [folder]:
                (self.root / part).delete()

    def _runs(self) -> dict[str, tuple[int, str]]:
        """Each one's number and attempt, oldest first."""
        matches = filter(None, map(RUN_NAME.fullmatch, (self.root / RUNS).children()))
        return {match[0]: (int(match[1]), match[2]) for match in matches}
