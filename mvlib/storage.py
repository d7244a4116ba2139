"""Files on a local disk or behind a URI, through one interface that executors can unpickle."""

import json
import os
import posixpath
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from mvlib.errors import MvlibError


@dataclass(frozen=True)
class Location:
    """A file or folder. `name` is how users know it."""

    filesystem: fs.FileSystem
    path: str
    name: str

    @classmethod
    def of(cls, name: str | os.PathLike[str]) -> "Location":
        name = os.fspath(name)
        if "://" not in name:
            return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(name)), name)
        try:
            filesystem, path = fs.FileSystem.from_uri(name)
        except (pa.ArrowException, OSError) as error:
            raise MvlibError(f"Cannot reach {name}: {error}") from None
        return cls(filesystem, path.rstrip("/"), name)

    def __truediv__(self, child: str) -> "Location":
        path, name = posixpath.join(self.path, child), posixpath.join(self.name, child)
        return Location(self.filesystem, path, name)

    def __str__(self) -> str:
        return self.name

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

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
        if not self.is_local:
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(content)
            return
        folder, name = os.path.split(self.path)
        os.makedirs(folder, exist_ok=True)
        partial = os.path.join(folder, f".{name}.{os.urandom(6).hex()}")
        with open(partial, "wb") as file:
            file.write(content)
        os.replace(partial, self.path)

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
        if self.is_local or self.is_file():
            self.filesystem.move(self.path, target.path)
            return
        for child in self.children():
            (self / child).move_to(target / child)
        self.delete()
