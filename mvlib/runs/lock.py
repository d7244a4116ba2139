"""One writer at a time in a folder. A dead writer's lock never needs removing by hand."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from mvlib.errors import OutputBusy
from mvlib.storage import Location

LOCK = ".lock"
HEARTBEAT_SECONDS = 5.0
# A lease that is not renewed for this many heartbeats is a dead run's.
MISSED_HEARTBEATS = 6

Confirm = Callable[[], None]


def locked(folder: Location) -> AbstractContextManager[Confirm]:
    """Hold the folder, or raise OutputBusy. Call what it yields before any step that deletes."""
    return _file_lock(folder) if folder.is_local else _lease(folder)


def _holder() -> bytes:
    return f"process {os.getpid()} on {socket.gethostname()}".encode()


def _busy(folder: Location, holder: bytes) -> OutputBusy:
    who = f" ({holder.decode()})" if holder else ""
    return OutputBusy(f"Another run{who} is writing to {folder}. Try again when it has ended.")


@contextmanager
def _file_lock(folder: Location) -> Iterator[Confirm]:
    """The kernel releases it when the process dies."""
    is_new, path = not folder.is_folder(), (folder / LOCK).path
    os.makedirs(folder.path, exist_ok=True)
    with open(path, "a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A run that was just ending may have removed the file that we opened.
            if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                raise BlockingIOError
        except (BlockingIOError, FileNotFoundError):
            raise _busy(folder, os.pread(file.fileno(), 300, 0)) from None
        file.truncate(0)
        file.write(_holder())
        try:
            yield lambda: None
        finally:
            with suppress(OSError):
                os.remove(path)
                if is_new:
                    os.rmdir(folder.path)  # only if nothing was written


@contextmanager
def _lease(folder: Location) -> Iterator[Confirm]:
    """For stores that have no locks. Each run writes a file of its own, then looks for others.

    Of two that start together, at least one sees the other. Clocks are never compared.
    """
    leases, name = folder / LOCK, os.urandom(8).hex()
    own, ended = leases / name, threading.Event()

    def renew() -> None:
        own.write_bytes(_holder() + b"\n" + os.urandom(8))

    def keep_renewing() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                if not own.is_file():  # taken for dead
                    return
                renew()

    def confirm() -> None:
        if not own.is_file():
            raise OutputBusy(f"This run stalled, and another took over {folder}.")

    renew()
    heartbeat = threading.Thread(target=keep_renewing, daemon=True)
    heartbeat.start()
    try:
        for other in leases.children():
            if other != name and not other.startswith("."):
                _outwait(folder, leases / other)
        yield confirm
    finally:
        ended.set()
        heartbeat.join()
        own.delete()


def _outwait(folder: Location, lease: Location) -> None:
    """Return once the lease is given up or has lapsed. Raise at its first sign of life."""
    with suppress(FileNotFoundError):
        first = lease.read_bytes()
        for _ in range(2 * MISSED_HEARTBEATS):
            time.sleep(HEARTBEAT_SECONDS / 2)
            if lease.read_bytes() != first:
                raise _busy(folder, first.partition(b"\n")[0])
        lease.delete()
