"""A file or folder on any store."""

import json
import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

from mvlib.errors import MvlibError
from mvlib.storage.disk import Disk
from mvlib.storage.store import FileInfo, FolderFilter, Pieces, Store, StoreError
from mvlib.storage.uris import WEB_SCHEMES, Uri, is_on_web, is_uri, redacted, split_options

HADOOP_SCHEMES = "hdfs", "viewfs"
KNOWN_PLACES = "Give a local path, or a URI of s3://, gs://, abfs://, hdfs:// or https://"


@dataclass(frozen=True)
class Location:
    """A file or folder.

    `name` is how users know it, and is safe to show or store. `uri` keeps any credentials: pass
    that, not the name, to whatever will call `Location.of` again.
    """

    store: Store
    path: str
    name: str
    uri: str = field(repr=False, compare=False)

    @classmethod
    def of(cls, name: str | os.PathLike[str]) -> "Location":
        name = os.fspath(name)
        if is_uri(name) and (uri := Uri.parse(name)).scheme == "file":
            if uri.host not in ("", "localhost"):
                raise MvlibError(f"{name} names a host. Write file:/// with three slashes.")
            name = "/" + unquote(uri.path)
        if not is_uri(name):
            return cls(Disk(), os.path.abspath(os.path.expanduser(name)), name, name)
        try:
            return cls(*_connect(uri), redacted(name), name)
        except (pa.ArrowException, OSError, ImportError, ValueError) as error:
            cause = redacted(str(error).splitlines()[0]).rstrip(".")
            raise MvlibError(f"Cannot reach {redacted(name)}: {cause}.") from None

    def __truediv__(self, child: str) -> "Location":
        child = quote(child) if self._is_on_web else child
        return self._at(posixpath.join(self.path, child), lambda name: posixpath.join(name, child))

    def __str__(self) -> str:
        return self.name

    @property
    def parent(self) -> "Location":
        """The folder that holds this location. The top of a store is its own parent."""
        path = posixpath.dirname(self.path)
        if self.is_local:
            return Location.of(path)
        if path == self.path:
            return self
        return self._at(path, lambda name: name.rstrip("/").rpartition("/")[0])

    def _at(self, path: str, rename: Callable[[str], str]) -> "Location":
        """Return another path on this store. `rename` edits the name and URI, not their options."""
        parts = map(split_options, [self.name, self.uri])
        return Location(self.store, path, *(rename(name) + options for name, options in parts))

    @property
    def base_name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.store, Disk)

    @property
    def identity(self) -> tuple[str, str]:
        """A value that is equal for all the names of one file, links included."""
        if self.is_local:
            return "", os.path.realpath(self.path)
        uri = Uri.parse(self.name)
        return uri.host, f"{self.path}?{uri.query}" if self._is_on_web else self.path

    @property
    def _is_on_web(self) -> bool:
        return not self.is_local and is_on_web(self.name)

    def stat(self) -> FileInfo | None:
        return self.store.stat(self.path)

    def is_file(self) -> bool:
        return self.stat() is not None

    def is_folder(self) -> bool:
        return self.store.is_folder(self.path)

    def exists(self) -> bool:
        return self.is_file() or self.is_folder()

    def children(self) -> list[str]:
        """List the sorted names directly inside a folder. A missing folder has none."""
        return sorted(self.store.children(self.path))

    def walk(self, enters: FolderFilter = lambda folder: True) -> Iterator[tuple[str, FileInfo]]:
        """Yield each file at any depth, with its path below this folder."""
        for info in self.store.walk(self.path, enters):
            yield info.path.removeprefix(self.path).lstrip("/"), info

    def open(self) -> pa.NativeFile:
        return self.store.open(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        """Write a whole file or none of it, even if a retried task writes it at the same time."""
        self.write_pieces([content])

    def write_pieces(self, pieces: Pieces) -> None:
        """Write a file that is too large to hold in memory, atomically as `write_bytes` does."""
        try:
            self.store.write(self.path, pieces)
        except OSError as error:
            raise self.write_error(error) if error.errno else error from None

    def write_error(self, error: OSError) -> StoreError:
        """Return an error that names this location, as the system's for a full disk does not."""
        return StoreError(f"Cannot write {self}: {os.strerror(error.errno or 0)}.")

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        """Read a Parquet file, or a folder of them."""
        if self.path.endswith(".parquet"):
            with self.open() as file:
                return pq.ParquetFile(file).read(columns)
        parts = [self / name for name in self.children() if name.endswith(".parquet")]
        if not parts:
            raise FileNotFoundError(f"{self} holds no table.")
        return pa.concat_tables(part.read_table(columns) for part in parts)

    def write_table(self, table: pa.Table) -> None:
        content = pa.BufferOutputStream()
        pq.write_table(table, content)
        self.write_bytes(content.getvalue())

    def delete(self) -> None:
        """Remove a file or a whole folder, if it is there."""
        self.store.delete(self.path)

    def move_to(self, target: "Location") -> None:
        self.store.move(self.path, target.path)


def _connect(uri: Uri) -> tuple[Store, str]:
    """Return a URI's store and its path there. Imports are lazy, since local runs need none."""
    if uri.scheme in HADOOP_SCHEMES:
        from mvlib.storage.hdfs import Hdfs

        return Hdfs.at(uri), f"/{uri.path}"

    from obstore.exceptions import BaseError

    from mvlib.storage.clients import SERVICES, Endpoint
    from mvlib.storage.objects import Bucket, WebServer

    if uri.scheme == "dbfs":
        mount = "" if uri.path.startswith("Volumes/") else "/dbfs"
        raise ValueError(f"on Databricks, write it as {mount}/{uri.path}")
    if uri.scheme not in SERVICES:
        raise ValueError(f"mvlib knows no {uri.scheme}: places. {KNOWN_PLACES}")
    if not uri.host:
        raise ValueError(f"it names no bucket or host. Start it with {uri.scheme}://NAME/")
    is_web = uri.scheme in WEB_SCHEMES
    if uri.host.endswith(".core.windows.net") and "@" not in uri.host and not is_web:
        raise ValueError(f"write it as {uri.scheme}://CONTAINER@{uri.host}/PATH")
    endpoint = Endpoint.of(uri)
    try:
        endpoint.client  # noqa: B018 (this checks the options)
    except BaseError as error:
        raise ValueError(error) from None
    if is_web:
        return WebServer(endpoint), uri.path
    return Bucket(endpoint), posixpath.normpath(f"/{uri.path}").lstrip("/")
