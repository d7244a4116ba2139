"""S3, Google Cloud Storage, Azure and web servers, through obstore, which retries with back-off.

A bucket has no folders. Here a folder is a prefix under which some file lies.
"""

import io
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import pyarrow as pa
from obstore import open_writer
from obstore.exceptions import AlreadyExistsError, BaseError

from mvlib.storage.clients import RETRIES, Endpoint
from mvlib.storage.store import AccessDenied, FileInfo, FolderFilter, Pieces, Store, StoreError
from mvlib.storage.uris import redacted

STATUS = re.compile(r"status code: (\d{3}[\w ]*)")
ERROR_CODE = re.compile(r"<Code>(\w+)</Code>")
PLAIN_PATH = re.compile(r"(?:\w[\w.=-]*/)*\w[\w.=-]*", re.ASCII)
# An upload has at most 10,000 parts, so this allows files of 160 GB.
PART_BYTES, CONCURRENCY = 2**24, 4
MIN_READ_BYTES, MAX_READ_BYTES = 2**19, 2**24


class _CutShort(StoreError):
    """A connection that dropped in the middle of a response."""


def _repeated_if_cut(method: Callable[..., Any]) -> Callable[..., Any]:
    """Retry a method whose response is cut short. obstore resumes downloads, but not listings."""

    @wraps(method)
    def repeated(*arguments: Any) -> Any:
        for _ in range(RETRIES["max_retries"]):
            with suppress(_CutShort):
                return method(*arguments)
        return method(*arguments)

    return repeated


@dataclass(frozen=True)
class _HttpStore(Store):
    """The base of buckets and web servers: it reads files, whole or in ranges."""

    endpoint: Endpoint

    def open(self, path: str) -> pa.NativeFile:
        with self._get(path) as (response, info):
            if info.size <= self.buffer_bytes:
                return pa.BufferReader(pa.py_buffer(response.bytes()))
        return pa.PythonFile(_RangeReader(self, info), mode="r")

    def read_range(self, file: FileInfo, start: int, stop: int) -> bytes:
        with self._get(file.path, range=(start, stop)) as (response, info):
            if info != file:
                raise StoreError(f"{self._name(file.path)} changed while it was being read.")
            return bytes(response.bytes())

    @contextmanager
    def _client(self, verb: str, path: str) -> Iterator[Any]:
        """Yield the client, and turn its failures into one-line errors that name the file."""
        try:
            yield self.endpoint.client
        except FileNotFoundError:
            raise FileNotFoundError(f"{self._name(path)} does not exist.") from None
        except (BaseError, ValueError) as error:  # the latter for a name that obstore refuses
            raise _store_error(f"Cannot {verb} {self._name(path)}", str(error)) from None

    @contextmanager
    def _get(self, path: str, **options: Any) -> Iterator[tuple[Any, FileInfo]]:
        """Yield the response to a GET, whose body is fetched on demand, and the file's version."""
        with self._client("read", path) as client:
            response = client.get(path, options=options)
            yield response, _file_info(response.meta)

    def _name(self, path: str) -> str:
        return f"{self.endpoint.uri.scheme}://{self.endpoint.uri.host}/{path}"


class Bucket(_HttpStore):
    """A bucket or container of an object store, which can also be listed and written to."""

    def stat(self, path: str) -> FileInfo | None:
        with suppress(FileNotFoundError), self._client("reach", path) as client:
            if path and ((info := _file_info(client.head(path))).size or not self.is_folder(path)):
                return info  # on Azure, an empty blob may mark the folder of its name
        return None

    @_repeated_if_cut
    def is_folder(self, path: str) -> bool:
        return any(self._files(path))

    @_repeated_if_cut
    def children(self, path: str) -> list[str]:
        with self._client("list", path) as client:
            found = client.list_with_delimiter(path)
        paths = {*found["common_prefixes"], *(meta["path"] for meta in found["objects"])} - {path}
        return list(map(posixpath.basename, paths))

    @_repeated_if_cut
    def walk(self, path: str, enters: FolderFilter) -> Iterator[FileInfo]:
        return iter([*self._files(path)])

    def write(self, path: str, pieces: Pieces) -> None:
        with self._client("write", path) as client:
            upload = open_writer(client, path, buffer_size=PART_BYTES, max_concurrency=CONCURRENCY)
        for piece in pieces:
            with self._client("write", path):
                upload.write(memoryview(piece).cast("B"))
        with self._client("write", path):
            upload.close()  # only now does the file appear

    def create(self, path: str, content: bytes) -> None:
        try:
            with self._client("write", path) as client, suppress(AlreadyExistsError):
                client.put(path, content, mode="create")
        except StoreError as error:
            if "501 Not Implemented" in str(error):  # as some S3-compatible servers answer
                raise NotImplementedError from None
            raise

    @_repeated_if_cut
    def delete(self, path: str) -> None:
        for file in [info] if (info := self.stat(path)) else list(self._files(path)):
            # It is gone already if only the answer to an earlier try was lost.
            with suppress(FileNotFoundError), self._client("delete", file.path) as client:
                client.delete(file.path)

    @_repeated_if_cut
    def move(self, path: str, target: str) -> None:
        for file in [info] if (info := self.stat(path)) else list(self._files(path)):
            with self._client("copy", file.path) as client:
                client.copy(file.path, target + file.path.removeprefix(path))
        self.delete(path)

    def _files(self, path: str) -> Iterator[FileInfo]:
        """Yield the files, without any empty folder marker `name/` that obstore lists as `name`."""
        with self._client("list", path) as client:
            for chunk in client.list(path):
                parents = {posixpath.dirname(meta["path"]) for meta in chunk} | {path}
                for file in map(_file_info, chunk):
                    if file.size or (file.path not in parents and self.stat(file.path)):
                        yield file


class WebServer(_HttpStore):
    """A read-only server of files, without folders. Its paths stay percent-encoded."""

    def stat(self, path: str) -> FileInfo | None:
        if PLAIN_PATH.fullmatch(path):
            with suppress(AccessDenied, FileNotFoundError), self._client("reach", path) as client:
                return _file_info(client.head(path))
        if path:  # some addresses, such as signed ones, allow GET but not HEAD
            with suppress(FileNotFoundError), self._get(path) as (response, _):
                return _file_info(response.meta)._replace(path=path)
        return None

    def is_folder(self, path: str) -> bool:
        return False

    def children(self, path: str) -> list[str]:
        return []

    def walk(self, path: str, enters: FolderFilter) -> Iterator[FileInfo]:
        return iter([])

    def _refuse(self, path: str, *args: Any, **kwargs: Any) -> None:
        raise StoreError(f"Cannot write {self._name(path)}: a web address serves only as input.")

    write = delete = move = _refuse

    @contextmanager
    def _get(self, path: str, **options: Any) -> Iterator[tuple[Any, FileInfo]]:
        with self._client("read", path) as client:
            if PLAIN_PATH.fullmatch(path):
                response = client.get(path, options=options)
            else:  # obstore would escape the path in its own way
                whole = replace(self.endpoint, uri=self.endpoint.uri._replace(path=path))
                response = whole.client.get("", options=options)
            # Each machine behind a site may have ETags of its own.
            yield response, _file_info(response.meta)._replace(path=path, revision=None)


class _RangeReader(io.RawIOBase):
    """A large object as a seekable file. Its read-ahead grows while reads are sequential."""

    def __init__(self, store: _HttpStore, file: FileInfo) -> None:
        self._store, self._file, self._position = store, file, 0
        self._window, self._window_start = b"", 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, end = self._position, self._file.size
        stop = end if size < 0 else min(start + size, end)
        offset = start - self._window_start
        follows = 0 <= offset <= len(self._window)
        content = self._window[offset : stop - self._window_start] if follows else b""
        if (start := start + len(content)) < stop:
            ahead = min(max(4 * len(self._window) * follows, MIN_READ_BYTES), MAX_READ_BYTES)
            window_end = min(max(stop, start + ahead), end)
            self._window = self._store.read_range(self._file, start, window_end)
            self._window_start = start
            content += self._window[: stop - start]
        self._position += len(content)
        return content


def _file_info(meta: dict[str, Any]) -> FileInfo:
    # A listing may give milliseconds, where the answer about a single object does not.
    modified = meta["last_modified"].isoformat(timespec="seconds")
    return FileInfo(meta["path"], meta["size"], modified, meta["e_tag"])


def _store_error(failure: str, message: str) -> StoreError:
    message = redacted(message.partition("\n\nDebug source")[0])
    if "Range request not supported" in message or "Content-Length Header missing" in message:
        return StoreError(f"{failure}: the server gives no size or no parts. Download it first.")
    if not (status := STATUS.search(message)):
        kind = _CutShort if "response body" in message else StoreError
        return kind(f"{failure}: {' '.join(message.split())}.")
    answer = ", ".join([status[1], *ERROR_CODE.findall(message)])
    failure = f"{failure}: the server answered {answer}."
    if answer.startswith(("401", "403")):
        return AccessDenied(f"{failure} Check the credentials.")
    if answer.startswith("404"):
        return StoreError(f"{failure} Check the name of the bucket.")
    return StoreError(failure)
