"""Files on a local disk or behind a URI, through one interface that executors can unpickle."""

import json
import os
import posixpath
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from mvlib.errors import MvlibError

# "key:secret@". A secret may hold / and @, but in hdfs://host:8020/a@b the colon starts a port.
CREDENTIALS = re.compile(
    r"(?:(?<=s3://)|(?<=s3[an]://)|(?<=://)(?![^\s/:@]*:\d{2,5}/))"
    r"([^\s/:@]*):([^\s@]*(?:@[^\s@/]*)*)@"
)
SECRET_OPTION = re.compile(
    r"(?i)(?<=[?&])[\w.-]*(key|secret|token|sig|password|credential)[\w.-]*=[^&\s]*&?"
)
# Any other question mark is a wildcard.
OPTIONS = re.compile(r"\?[\w.-]+=.*")
# Read on the driver, so that its executors reach the same store. The first that is set counts.
S3_VARIABLES = {
    "endpoint_override": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
}
# These have no real folders, and show an object only once its upload is complete.
OBJECT_STORES = ("s3", "gcs")


def redacted(text: str) -> str:
    """The text without the credentials of any URI in it."""
    if "://" not in text:
        return text
    text, n_removed = SECRET_OPTION.subn("", CREDENTIALS.sub("", text))
    return re.sub(r"[?&](?=\s|$)", "", text) if n_removed else text


def split_options(name: str) -> tuple[str, str]:
    """(a path or URI, the URI's "?option=value" tail if it has one)."""
    options = OPTIONS.search(name) if "://" in name else None
    return (name[: options.start()], options[0]) if options else (name, "")


@dataclass(frozen=True)
class Location:
    """A file or folder.

    `name` is how users know it, and is safe to show or store. `uri` keeps any credentials: pass
    that, not the name, to whatever will call `Location.of` again.
    """

    filesystem: fs.FileSystem
    path: str
    name: str
    uri: str = field(default="", repr=False, compare=False)

    @classmethod
    def of(cls, name: str | os.PathLike[str]) -> "Location":
        name = os.fspath(name)
        if name.startswith("file:///"):
            name = unquote(name.removeprefix("file://"))
        if "://" not in name:
            return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(name)), name, name)
        try:
            filesystem, path = fs.FileSystem.from_uri(_for_arrow(name))
        except (pa.ArrowException, OSError, ImportError, ValueError) as error:
            raise MvlibError(f"Cannot reach {redacted(name)}: {redacted(str(error))}") from None
        return cls(filesystem, path.rstrip("/"), redacted(name), name)

    def __truediv__(self, child: str) -> "Location":
        def joined(name: str) -> str:
            folder, options = split_options(name)
            return posixpath.join(folder, child) + options

        path = posixpath.join(self.path, child)
        return Location(self.filesystem, path, joined(self.name), joined(self.uri or self.name))

    def __str__(self) -> str:
        return self.name

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def host(self) -> str:
        """The server or bucket; empty on a local disk."""
        return self.name.partition("://")[2].partition("/")[0]

    @property
    def _has_folders(self) -> bool:
        return self.filesystem.type_name not in OBJECT_STORES

    def is_file(self) -> bool:
        return self.filesystem.get_file_info(self.path).is_file

    def is_folder(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def children(self) -> list[str]:
        """The names directly inside a folder; none if it does not exist."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(info.base_name for info in found)

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        """Write a whole file or none of it, even if a retried task writes it at the same time."""
        if self._has_folders:
            self.write_pieces([content])
            return
        # Arrow completes an upload even when it is interrupted, which only the main thread can be.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self._write, self.path, [content]).result()

    def write_pieces(self, pieces: Iterable[bytes | pa.Buffer]) -> None:
        """As `write_bytes`, for a file too large to hold. It is built under a hidden name."""
        folder, name = posixpath.split(self.path)
        draft = posixpath.join(folder, f".{name}.{os.urandom(6).hex()}")
        if self._has_folders:
            self.filesystem.create_dir(folder)
        try:
            self._write(draft, pieces)
            self.filesystem.move(draft, self.path)
        except BaseException:
            with suppress(OSError):
                self.filesystem.delete_file(draft)
            raise

    def _write(self, path: str, pieces: Iterable[bytes | pa.Buffer]) -> None:
        with self.filesystem.open_output_stream(path, compression=None) as stream:
            for piece in pieces:
                stream.write(piece)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        return pq.read_table(self.path, columns=columns, filesystem=self.filesystem)

    def write_table(self, table: pa.Table) -> None:
        content = pa.BufferOutputStream()
        pq.write_table(table, content)
        self.write_bytes(content.getvalue())

    def delete(self) -> None:
        """Remove a file or a whole folder, if it is there."""
        if self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.is_file():
            self.filesystem.delete_file(self.path)

    def move_to(self, target: "Location") -> None:
        """Object stores cannot rename a folder, so there its files move one by one."""
        if self._has_folders or self.is_file():
            self.filesystem.move(self.path, target.path)
            return
        for child in self.children():
            (self / child).move_to(target / child)
        self.delete()


def _for_arrow(uri: str) -> str:
    """Users type paths and keys as they are, where Arrow wants them escaped."""
    address, options = split_options(uri)
    keys = CREDENTIALS.search(address)
    login = ":".join(quote(unquote(key), safe="") for key in keys.groups()) + "@" if keys else ""
    scheme, _, rest = CREDENTIALS.sub("", address).partition("://")
    host, _, path = rest.partition("/")
    if scheme in ("s3", "s3a", "s3n"):
        scheme, options = "s3", _s3_options(options)
    return f"{scheme}://{login}{host}/{quote(path)}{options}"


def _s3_options(given: str) -> str:
    options = dict(parse_qsl(given.removeprefix("?")))
    for option, variables in S3_VARIABLES.items():
        if value := next(filter(None, map(os.environ.get, variables)), None):
            options.setdefault(option, value)
    if "endpoint_override" not in options:
        return given  # on AWS itself, Arrow asks the bucket for its region
    scheme, _, options["endpoint_override"] = options["endpoint_override"].rpartition("://")
    return "?" + urlencode({"scheme": scheme or "https", "region": "us-east-1"} | options)
