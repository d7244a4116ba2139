"""Result folders: tables, a model and a report, made valid by a manifest that is written last."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from mvlib.engine import Shards
from mvlib.errors import MvlibError
from mvlib.results.lock import Confirm
from mvlib.storage import Location

FORMAT_VERSION = 2  # of manifests, latest.json and saved models alike
MANIFEST, METRICS = "manifest.json", "metrics.json"
LATEST = "latest.json"  # in the output of `mvlib run`
# Lists what mvlib has put in the folder. Nothing else is ever deleted from it.
CLAIM = ".mvlib.json"
SCHEDULED = "runs"  # the claim on the output of `mvlib run`
# Where a replacement is built while the old result stays whole.
REPLACEMENT = ".replacement"
CLEARED = ".cleared"  # in the replacement, once the old result has made way


def read_manifest(folder: Location) -> dict[str, Any]:
    if not ((folder / MANIFEST).is_file() and is_result(folder)):
        if (folder / LATEST).is_file():
            raise MvlibError(f"{folder} holds many runs. Give a folder that its {LATEST} names.")
        if (folder / REPLACEMENT / MANIFEST).is_file():
            raise MvlibError(
                f"{folder} was being replaced when its command was stopped. Nothing is lost: "
                "run that command again."
            )
        raise MvlibError(
            f"{folder} holds no finished mvlib result: mvlib wrote no {MANIFEST} there. "
            "Give the --out folder of a command that ran to its end."
        )
    manifest = (folder / MANIFEST).read_json()
    check_format(manifest, folder)
    return manifest


def check_format(stored: dict[str, Any], place: object) -> None:
    if stored.get("format_version", 0) > FORMAT_VERSION:
        raise MvlibError(f"{place} was written by a newer mvlib. Upgrade mvlib to read it.")


def is_result(folder: Location) -> bool:
    """Return whether mvlib wrote this folder, finished or not."""
    manifest = folder / MANIFEST
    return (folder / CLAIM).is_file() or (
        manifest.is_file() and b'"mvlib_version"' in manifest.read_bytes()
    )


def first_file_among(folder: Location, names: list[str]) -> str | None:
    """Return the first of `names` in the folder that is not just an emptied folder's marker."""
    return next((name for name in names if (folder / name).exists()), None)


def part_of(table: Location, number: int) -> Location:
    return table / f"part-{number:05}.parquet"


def swap_in_replacement(out: Location) -> None:
    """Replace a result by its finished replacement, if any. After a kill, another call resumes."""
    new = out / REPLACEMENT
    if not (new / MANIFEST).is_file():
        return
    contents = set((new / MANIFEST).read_json()["contents"])
    if not (new / CLEARED).is_file():
        if missing := contents - set(new.children()):
            (new / MANIFEST).delete()
            raise MvlibError(f"{new} lacks {min(missing)}, so the old result stays. Run again.")
        for name in MANIFEST, *(out / CLAIM).read_json():
            (out / name).delete()
        (new / CLEARED).write_bytes(b"")
    for name in contents.intersection(new.children()):
        (new / name).move_to(out / name)
    (new / MANIFEST).move_to(out / MANIFEST)
    new.delete()


class ResultFolder:
    """A result being written. Creating one checks the folder and changes nothing.

    `confirm` raises if the folder's lock has been lost.
    """

    def __init__(self, out: Location, overwrite: bool, confirm: Confirm = lambda: None) -> None:
        if out.is_file():
            raise MvlibError(f"{out} is a file. Give --out a new or empty folder.")
        found = [name for name in out.children() if not name.startswith(".")]
        if not is_result(out) and (stray := first_file_among(out, found)):
            raise MvlibError(
                f"{out} holds files that mvlib did not write, such as {stray}. "
                "Give --out a new or empty folder."
            )
        self._replacing = MANIFEST in found
        if self._replacing and not overwrite:
            raise MvlibError(f"{out} holds a finished result. Add --overwrite to replace it.")
        self.out, self._confirm = out, confirm
        self._draft = out / REPLACEMENT if self._replacing else out
        self.previous: list[str] = []  # what an earlier run wrote, and publishing deletes
        if self._replacing:
            self.previous = read_manifest(out)["contents"]
        elif (out / CLAIM).is_file():
            self.previous = (out / CLAIM).read_json()
        if self.previous == SCHEDULED:
            raise MvlibError(f"{out} is the output of `mvlib run`. Give --out another folder.")
        self._foreign = set(found) - {MANIFEST, *self.previous}
        self._contents: list[str] = []

    def place(self, name: str) -> Location:
        """Claim the file or folder `name` for the result, and return where to write it."""
        if name in self._foreign and (self.out / name).exists():
            raise MvlibError(f"{self.out / name} was not written by mvlib. Move it away first.")
        if name not in self._contents:
            self._confirm()
            if not self._contents:
                (self.out / REPLACEMENT).delete()
            self._contents.append(name)
            (self.out / CLAIM).write_json(sorted({*self.previous, *self._contents}))
            (self._draft / name).delete()  # an unfinished run may have left it
        return self._draft / name

    def write_table(self, name: str, table: pa.Table) -> None:
        """Write a table that the driver holds."""
        part_of(self.place(name), 0).write_table(table)

    def write_shards(
        self, name: str, shards: Shards[Any], tabulate: Callable[..., pa.Table], *shared: Any
    ) -> int:
        """Write `tabulate(block, *shared)` from the executors, and return the number of rows."""
        folder = self.place(name)

        def write(pair: tuple[int, Any], tabulate: Callable[..., pa.Table], *shared: Any) -> int:
            number, block = pair
            table = tabulate(block, *shared)
            part_of(folder, number).write_table(table)
            return table.num_rows

        n_rows = shards.numbered().sum(write, tabulate, *shared)
        if not part_of(folder, len(shards) - 1).is_file():
            raise MvlibError(
                f"The driver cannot see what the executors wrote to {folder}. "
                "Give --out a place that all machines share, such as an hdfs:// or s3:// URI."
            )
        return n_rows

    def publish(self, manifest: dict[str, Any]) -> None:
        self._confirm()
        for name in set(self.previous) - set(self._contents):
            (self._draft / name).delete()  # an unfinished run left it
        header = {"format_version": FORMAT_VERSION, "contents": sorted(self._contents)}
        (self._draft / MANIFEST).write_json(header | manifest)
        swap_in_replacement(self.out)
        (self.out / CLAIM).delete()
