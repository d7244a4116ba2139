"""Folders of Delta, Iceberg and Hudi tables, which keep the files of deleted and updated rows."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from mvlib.errors import MvlibError
from mvlib.storage import AccessDenied, Location

LOG_FOLDERS = {"_delta_log": "Delta", "metadata": "Iceberg", ".hoodie": "Hudi"}
ICEBERG_METADATA = re.compile(r"(?:v(\d+)|(\d{5,})-[0-9a-f-]+)(?:\.gz)?\.metadata\.json")
LOG_FILE = re.compile(
    rf"(?P<root>.*/|)(?:(?P<log>_delta_log|\.hoodie)/.*|metadata/{ICEBERG_METADATA.pattern})"
)


class LakeTable(NamedTuple):
    root: Location
    log: str  # the name of the folder that records its changes

    def live_files(self) -> Callable[[str], bool]:
        """Return a test of paths below the root. Refuse a table that has ever lost a row."""
        log, kind = self.root / self.log, LOG_FOLDERS[self.log]
        with suppress(ValueError, KeyError):  # a log that we do not understand proves nothing
            if kind == "Delta" and (added := _delta_additions(log)):
                return added.__contains__
            if kind == "Iceberg" and _has_only_appends(log):
                return lambda path: not path.startswith(f"{self.log}/")
        raise MvlibError(
            f"{self.root} is {'an' if kind == 'Iceberg' else 'a'} {kind} table whose files may "
            "hold deleted rows. Write its rows out as plain Parquet, and give that folder."
        )


def tables_below(folder: Location, paths: Iterable[str]) -> set[LakeTable]:
    """Find the tables whose logs are among these paths below the folder."""
    logs = filter(None, map(LOG_FILE.fullmatch, paths))
    roots = {(log["root"].rstrip("/"), log["log"] or "metadata") for log in logs}
    return {LakeTable(folder / root if root else folder, log) for root, log in roots}


class TablesAbove:
    """A finder of the tables in which a folder lies, which looks at each folder only once."""

    def __init__(self) -> None:
        self._at = lru_cache(maxsize=None)(_table_at)

    def __call__(self, folder: Location) -> Iterator[LakeTable]:
        folder = Location.of(folder.identity[1]) if folder.is_local else folder
        while True:
            yield from filter(None, [self._at(folder)])
            if folder.path == (folder := folder.parent).path:
                return


def _table_at(folder: Location) -> LakeTable | None:
    for log in LOG_FOLDERS:
        with suppress(AccessDenied, PermissionError):  # users may have rights to a subfolder alone
            names = (folder / log).children()
            if any(LOG_FILE.fullmatch(f"{log}/{name}") for name in names):
                return LakeTable(folder, log)
    return None


def _delta_additions(log: Location) -> set[str] | None:
    """Return the files that a Delta log adds; None unless it is complete and removes none."""
    commits = [name for name in log.children() if re.fullmatch(r"\d{20}\.json", name)]
    if commits != [f"{version:020}.json" for version in range(len(commits))]:
        return None
    added = set()
    for commit in commits:
        for action in map(json.loads, (log / commit).read_bytes().splitlines()):
            if "remove" in action or action.get("add", {}).get("deletionVector"):
                return None
            if "add" in action:
                added.add(unquote(action["add"]["path"]))
    return added


def _has_only_appends(log: Location) -> bool:
    """Return whether an Iceberg table's whole history is one chain of appends."""
    versions = filter(None, map(ICEBERG_METADATA.fullmatch, log.children()))
    metadata = (log / max(versions, key=lambda name: int(name[1] or name[2]))[0]).read_json()
    parent = None
    for snapshot in metadata["snapshots"]:
        is_append = snapshot["summary"]["operation"] == "append"
        if not is_append or snapshot.get("parent-snapshot-id") != parent:
            return False
        parent = snapshot["snapshot-id"]
    return parent == metadata["current-snapshot-id"]
