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
from typing import Any, TypeVar, cast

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
UPLOAD_PART_BYTES, PARTS_AT_ONCE = 2**24, 4
MIN_READ_BYTES, MAX_READ_BYTES = 2**19, 2**24

Method = TypeVar("Method", bound=Callable[..., Any])


class _CutShort(StoreError):
    """The connection dropped in the middle of an answer."""


def _repeated_if_cut(method: Method) -> Method:
    """obstore resumes a download that is cut short, but no other answer, such as a listing."""

    @wraps(method)
    def repeated(*arguments: Any) -> Any:
        for _ in range(RETRIES["max_retries"]):
            with suppress(_CutShort):
                return method(*arguments)
        return method(*arguments)

    return cast(Method, repeated)


@dataclass(frozen=True)
class Bucket(Store):
    endpoint: Endpoint

    def stat(self, path: str) -> FileInfo | None:
        with suppress(FileNotFoundError), self._client("reach", path) as client:
            if path and ((info := _described(client.head(path))).size or not self.is_folder(path)):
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

    def open(self, path: str) -> pa.NativeFile:
        with self._get(path) as response:
            if (info := self._version(path, response)).size <= self.buffer_bytes:
                return pa.BufferReader(pa.py_buffer(response.bytes()))
        return pa.PythonFile(_RangeReader(self, info), mode="r")

    def read_range(self, file: FileInfo, start: int, stop: int) -> bytes:
        with self._get(file.path, range=(start, stop)) as response:
            if self._version(file.path, response) != file:
                raise StoreError(f"{self._name(file.path)} changed while it was being read.")
            return bytes(response.bytes())

    def write(self, path: str, pieces: Pieces) -> None:
        with self._client("write", path) as client:
            upload = open_writer(
                client, path, buffer_size=UPLOAD_PART_BYTES, max_concurrency=PARTS_AT_ONCE
            )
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
            if "501 Not Implemented" in str(error):  # as some of S3's imitations answer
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
        """Some tools mark a folder by an empty object `name/`, which obstore lists as `name`."""
        with self._client("list", path) as client:
            for chunk in client.list(path):
                parents = {posixpath.dirname(meta["path"]) for meta in chunk} | {path}
                for file in map(_described, chunk):
                    if file.size or (file.path not in parents and self.stat(file.path)):
                        yield file

    @contextmanager
    def _client(self, verb: str, path: str) -> Iterator[Any]:
        """Yield the client, and put its failures in one line that names the file."""
        try:
            yield self.endpoint.client
        except FileNotFoundError:
            raise FileNotFoundError(f"{self._name(path)} does not exist.") from None
        except (BaseError, ValueError) as error:  # the latter for a name that obstore refuses
            raise _explained(f"Cannot {verb} {self._name(path)}", str(error)) from None

    @contextmanager
    def _get(self, path: str, **options: Any) -> Iterator[Any]:
        """Yield the answer to a GET, whose body comes only on demand."""
        with self._client("read", path) as client:
            yield client.get(path, options=options)

    def _version(self, path: str, response: Any) -> FileInfo:
        return _described(response.meta)

    def _name(self, path: str) -> str:
        return f"{self.endpoint.uri.scheme}://{self.endpoint.uri.host}/{path}"


class WebServer(Bucket):
    """A server that gives out files, and neither lists nor takes any. Its paths stay escaped."""

    def stat(self, path: str) -> FileInfo | None:
        with suppress(AccessDenied):
            if PLAIN_PATH.fullmatch(path) and (info := super().stat(path)):
                return info
        with suppress(FileNotFoundError):  # a signed address, for one, allows GET but not HEAD
            if path:
                with self._get(path) as response:
                    return _described(response.meta)._replace(path=path)
        return None

    def children(self, path: str) -> list[str]:
        return []

    def write(self, path: str, pieces: Pieces) -> None:
        raise StoreError(f"Cannot write {self._name(path)}: a web address serves only as input.")

    def create(self, path: str, content: bytes) -> None:
        raise NotImplementedError

    def _files(self, path: str) -> Iterator[FileInfo]:
        return iter([])

    @contextmanager
    def _get(self, path: str, **options: Any) -> Iterator[Any]:
        with self._client("read", path) as client:
            if not PLAIN_PATH.fullmatch(path):  # obstore would escape it in its own way
                whole = replace(self.endpoint, uri=self.endpoint.uri._replace(path=path))
                client, path = whole.client, ""
            yield client.get(path, options=options)

    def _version(self, path: str, response: Any) -> FileInfo:
        # Each machine behind a site may have ETags of its own.
        return _described(response.meta)._replace(path=path, revision=None)


class _RangeReader(io.RawIOBase):
    """A large object as a file. It reads further ahead for as long as reads follow each other."""

    def __init__(self, bucket: Bucket, file: FileInfo) -> None:
        self._bucket, self._file, self._position = bucket, file, 0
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
            self._window = self._bucket.read_range(
                self._file, start, min(max(stop, start + ahead), end)
            )
            self._window_start = start
            content += self._window[: stop - start]
        self._position += len(content)
        return content


def _described(meta: dict[str, Any]) -> FileInfo:
    # A listing may give milliseconds, where the answer about a single object does not.
    modified = meta["last_modified"].isoformat(timespec="seconds")
    return FileInfo(meta["path"], meta["size"], modified, meta["e_tag"])


def _explained(failure: str, message: str) -> StoreError:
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
