"""The states of a fit, stored so that a killed run loses little of it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mvlib.errors import MvlibError
from mvlib.lineage import Checkpoints
from mvlib.progress import log
from mvlib.runs.models import read_model, write_model
from mvlib.storage import Location

# A loop spends at most about this share of its time on saving.
SAVING_SHARE = 0.03


class StoredCheckpoints(Checkpoints):
    """`key` stands for all that decides the fit. What was saved under another key is dropped."""

    def __init__(self, folder: Location, key: str, classes: Sequence[type]) -> None:
        self._folder, self._key, self._classes = folder, key, classes
        self._due = 0.0
        for name in folder.children():
            if not name.startswith(key):
                (folder / name).delete()

    def load(self, name: str) -> Any:
        with suppress(FileNotFoundError, MvlibError):  # a damaged one only costs time
            state = read_model(self._file(name), self._classes)
            log.info("Resuming from the checkpoint of the %s", name)
            return state
        return None

    def save(self, name: str, state: Any) -> None:
        started = time.monotonic()
        write_model(self._file(name), state)
        self._due = started + (time.monotonic() - started) / SAVING_SHARE

    def save_if_due(self, name: str, state: Any) -> None:
        if time.monotonic() >= self._due:
            self.save(name, state)

    def _file(self, name: str) -> Location:
        return self._folder / f"{self._key}-{name}.npz"
