"""A local or mounted disk. A write has reached the disk when it returns."""

import errno
import os
import shutil
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from mvlib.storage.store import FileInfo, FolderFilter, Pieces, Store

ABSENT = errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG
# What mounts of object stores answer to an operation that they lack.
UNSUPPORTED = errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM, errno.ESPIPE


@dataclass(frozen=True)
class Disk(Store):
    buffer_bytes = 2**18

    def stat(self, path: str) -> FileInfo | None:
        status = _status(path)
        if not (status and stat.S_ISREG(status.st_mode)):
            return None
        modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat()
        # cp -p and rsync can keep both size and time, but not the inode's change time.
        return FileInfo(path, status.st_size, modified, status.st_ctime_ns)

    def is_folder(self, path: str) -> bool:
        status = _status(path)
        return bool(status and stat.S_ISDIR(status.st_mode))

    def children(self, path: str) -> list[str]:
        return os.listdir(path) if self.is_folder(path) else []

    def walk(self, path: str, enters: FolderFilter) -> Iterator[FileInfo]:
        """Yield the files, entering each folder once: by its own name if possible, else by link."""
        start = os.path.join(os.path.realpath(path), "")
        waiting, entered = deque([path] if self.is_folder(path) else []), set()
        while waiting:
            folder = waiting.popleft()
            real = os.path.join(os.path.realpath(folder), "")
            if real in entered or (real != start and start.startswith(real)):  # a link to `..`
                continue
            entered.add(real)
            for name in sorted(os.listdir(folder)):
                child = os.path.join(folder, name)
                if info := self.stat(child):
                    yield info
                elif self.is_folder(child):
                    if enters(os.path.relpath(child, path)):
                        (waiting.append if os.path.islink(child) else waiting.appendleft)(child)
                elif os.path.islink(child):  # a broken one is reported when it fails to open
                    yield FileInfo(child, 0)

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(path)

    def write(self, path: str, pieces: Pieces) -> None:
        make_folder(os.path.dirname(path))
        with self._draft(path) as draft, open(draft, "wb") as file:
            file.writelines(pieces)
            file.flush()
            _sync(file.fileno())

    def delete(self, path: str) -> None:
        if self.is_folder(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.remove(path)
        else:
            return
        _sync_folder(os.path.dirname(path))

    def move(self, path: str, target: str) -> None:
        os.replace(path, target)
        _sync_folder(os.path.dirname(target))


def make_folder(path: str) -> None:
    """Create a folder and those above it, so that they survive a power cut."""
    if not os.path.isdir(path):
        make_folder(parent := os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        _sync_folder(parent)


def _status(path: str) -> os.stat_result | None:
    """Return `os.stat`, or None for a missing file. Unlike `os.path.exists`, raise on faults."""
    try:
        return os.stat(path)
    except OSError as error:
        if error.errno not in ABSENT:
            raise
    return None


def _sync_folder(path: str) -> None:
    with suppress(PermissionError):  # one may write to a folder that one may not read
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
