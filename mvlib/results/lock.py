"""A lock that allows one writer per folder. A dead writer's lock never needs removing by hand."""

import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from mvlib.errors import OutputBusy
from mvlib.storage import Location
from mvlib.storage.disk import UNSUPPORTED, make_folder
from mvlib.utils.caches import fingerprint

LOCK, LEASE = ".lock", ".lease"  # a file under flock, and a folder of heartbeats
HEARTBEAT_SECONDS = 5.0
# A lease that is not renewed for this many heartbeats is a dead run's.
MISSED_HEARTBEATS = 6
NO_FILE_LOCKS = (*UNSUPPORTED, errno.ENOLCK)

Confirm = Callable[[], None]


@contextmanager
def locked(folder: Location) -> Iterator[Confirm]:
    """Lock the folder, or raise OutputBusy. Yield a check to call before any step that deletes."""
    with ExitStack() as held:
        if folder.is_local and _take_file_lock(folder, held):
            yield lambda: None
        else:
            yield held.enter_context(_Lease(folder).held())


def _holder() -> bytes:
    return f"process {os.getpid()} on {socket.gethostname()}".encode()


def _busy(folder: Location, holder: bytes = b"") -> OutputBusy:
    who = f" ({holder.decode()})" if holder else ""
    return OutputBusy(f"Another run{who} is writing to {folder}. Try again when it has ended.")


def _take_file_lock(folder: Location, held: ExitStack) -> bool:
    """Take a lock that dies with this process. Return False on a mount that has no such locks."""
    path = (folder / LOCK).path
    try:
        if not folder.is_folder():
            make_folder(folder.path)
            held.callback(_quietly, os.rmdir, folder.path)  # only if nothing was written
        # Opening it again makes every run fail alike on a mount that cannot rewrite a file.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o666))
        with ExitStack() as opened:
            file = opened.enter_context(open(path, "r+b", buffering=0))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _busy(folder, file.read(300)) from None
            # A run that was just ending may have removed the file that we opened.
            if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                raise _busy(folder)
            opened.callback(_quietly, os.remove, path)
            file.truncate(0)
            file.write(_holder())
            held.enter_context(opened.pop_all())
    except FileNotFoundError:
        raise _busy(folder) from None
    except OSError as error:
        if error.errno not in NO_FILE_LOCKS:
            raise folder.write_error(error) from None
        return False
    return True


def _quietly(remove: Callable[[str], None], path: str) -> None:
    with suppress(OSError):
        remove(path)


class _Lease:
    """A lock for stores that have none. It compares no clocks, and never replaces a file.

    Each heartbeat adds a file and then removes the one before, so that the holder always has one.
    Runs that start together choose the same name, and a conditional write lets one of them win.
    Where there is no such write each takes a name of its own, and at least one sees the other.
    """

    def __init__(self, folder: Location) -> None:
        self._folder, self._heartbeats = folder, folder / LEASE
        self._content = _holder() + b"\n" + os.urandom(8).hex().encode()
        self._mutex = threading.RLock()
        self._has_conditional_writes = True  # until the store says otherwise

    @contextmanager
    def held(self) -> Iterator[Confirm]:
        ended = threading.Event()
        heartbeat = threading.Thread(target=self._renew_until, args=(ended,), daemon=True)
        lapsed = self._wait_for_lapse()
        try:
            self._replace(lapsed)
            heartbeat.start()
            yield self._confirm
        finally:
            ended.set()
            with self._mutex, suppress(OSError):  # if this fails, the lease lapses
                for name in filter(self._is_own, self._names()):
                    (self._heartbeats / name).delete()

    def _wait_for_lapse(self) -> list[str]:
        """Wait for any lease to lapse, and return its files. Raise OutputBusy if it is renewed."""
        names = first = self._names()
        for _ in range(2 * MISSED_HEARTBEATS):
            if not names:
                break
            holder = self._read(names[0]).partition(b"\n")[0]
            time.sleep(HEARTBEAT_SECONDS / 2)
            if set(names := self._names()) - set(first):
                raise _busy(self._folder, holder)
        return names

    def _replace(self, old: list[str]) -> None:
        """Add the heartbeat that follows the `old` ones, and remove those."""
        name = self._add(fingerprint(old))
        if set(self._names()) - set(old) != {name} or not self._is_own(name):
            raise _busy(self._folder)
        for name in old:
            (self._heartbeats / name).delete()

    def _add(self, name: str) -> str:
        """Write a heartbeat, and return the name that it got."""
        if self._has_conditional_writes:
            try:
                self._heartbeats.store.create((self._heartbeats / name).path, self._content)
            except NotImplementedError:
                self._has_conditional_writes = False
            except OSError:
                if not self._is_own(name):  # if it is ours, only the response was lost
                    raise
        if not self._has_conditional_writes:
            name = fingerprint(name, self._content.hex())
            (self._heartbeats / name).write_bytes(self._content)
        return name

    def _renew_until(self, ended: threading.Event) -> None:
        with suppress(OutputBusy):
            while not ended.wait(HEARTBEAT_SECONDS):
                with self._mutex, suppress(OSError):
                    if not ended.is_set():
                        self._replace(self._own_names())

    def _confirm(self) -> None:
        with self._mutex:
            self._own_names()

    def _own_names(self) -> list[str]:
        if not (names := self._names()) or not all(map(self._is_own, names)):
            raise OutputBusy(f"This run stalled, and another took over {self._folder}.")
        return names

    def _names(self) -> list[str]:
        return [name for name in self._heartbeats.children() if not name.startswith(".")]

    def _is_own(self, name: str) -> bool:
        return self._read(name) == self._content

    def _read(self, name: str) -> bytes:
        try:
            return (self._heartbeats / name).read_bytes()
        except FileNotFoundError:
            return b""
