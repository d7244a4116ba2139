"""The states of a fit, stored so that a killed run loses little of it."""

import time
from contextlib import suppress
from typing import Any

from mvlib.engine.checkpoints import Checkpoints
from mvlib.errors import MvlibError
from mvlib.progress import log
from mvlib.storage import Location
from mvlib.utils.packing import Packed, pack

# A loop spends at most about this share of its time on saving.
SAVING_SHARE = 0.03


class StoredCheckpoints(Checkpoints):
    """Checkpoints in a folder. `key` identifies the fit; those under other keys are deleted."""

    def __init__(self, folder: Location, key: str) -> None:
        self._folder, self._key = folder, key
        self._due = 0.0
        for name in folder.children():
            if not name.startswith(key):
                (folder / name).delete()

    def load(self, name: str) -> Any:
        with suppress(FileNotFoundError, MvlibError):  # a damaged one only costs time
            state = Packed(self._file(name).read_bytes(), name).unpack()
            log.info("Resuming from the checkpoint of the %s", name)
            return state
        return None

    def save(self, name: str, state: Any) -> None:
        started = time.monotonic()
        self._file(name).write_bytes(pack(state))
        self._due = started + (time.monotonic() - started) / SAVING_SHARE

    def save_if_due(self, name: str, state: Any) -> None:
        if time.monotonic() >= self._due:
            self.save(name, state)

    def _file(self, name: str) -> Location:
        return self._folder / f"{self._key}-{name}.npz"
