"""The operations that every kind of storage offers."""

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeAlias

import pyarrow as pa

Pieces: TypeAlias = Iterable[bytes | pa.Buffer]
# Says whether a walk enters a folder, given its path below the walk's start.
FolderFilter: TypeAlias = Callable[[str], bool]


class StoreError(OSError):
    """A failure of the storage. It says nothing about the file, so it never counts as damage."""


class AccessDenied(StoreError):
    """A server's refusal of the credentials, or of the request."""


class FileInfo(NamedTuple):
    path: str
    size: int
    modified: str | None = None  # in ISO 8601
    revision: str | int | None = None  # changes with any write, even if size and time do not


class Store(ABC):
    """A file system or a bucket. It can be pickled, and its paths have no trailing slash."""

    buffer_bytes = 2**23  # the size of a read that is worth its round trip

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None:
        """Describe a file. Return None for a folder, or if nothing is there."""

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def children(self, path: str) -> list[str]:
        """List the names directly inside a folder. A missing folder has none."""

    @abstractmethod
    def walk(self, path: str, enters: FolderFilter) -> Iterator[FileInfo]:
        """Yield the files at any depth. `enters` only saves work, so a store may ignore it."""

    @abstractmethod
    def open(self, path: str) -> pa.NativeFile:
        """Open a file for reading at any offset, or raise FileNotFoundError."""

    @abstractmethod
    def write(self, path: str, pieces: Pieces) -> None:
        """Write a whole file or none of it, even if a retried task writes it at the same time."""

    def create(self, path: str, content: bytes) -> None:
        """Write a file unless one is there already, in one step. Not every store can."""
        raise NotImplementedError

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""

    @abstractmethod
    def move(self, path: str, target: str) -> None:
        """Rename a file or a folder. After an interruption, another call finishes the move."""

    @contextmanager
    def _draft(self, path: str) -> Iterator[str]:
        """Yield a hidden, unique path to write to. Move it to `path`, or delete it on failure."""
        folder, name = posixpath.split(path)
        draft = posixpath.join(folder, f".{name[:40]}.{os.urandom(6).hex()}")
        try:
            yield draft
            self.move(draft, path)
        except BaseException:
            with suppress(OSError):
                self.delete(draft)
            raise
