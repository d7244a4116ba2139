"""HDFS, through Arrow. Hadoop's own client retries what fails."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
from pyarrow import fs

from mvlib.storage.store import FileInfo, FolderFilter, Pieces, Store
from mvlib.storage.uris import Uri


@dataclass(frozen=True)
class Hdfs(Store):
    filesystem: fs.FileSystem = field(hash=False)  # Arrow's cannot be hashed

    @classmethod
    def at(cls, uri: Uri) -> "Hdfs":
        if not uri.host:  # the cluster's fs.defaultFS
            return cls(fs.HadoopFileSystem("default", port=0))
        return cls(fs.HadoopFileSystem.from_uri(f"{uri.scheme}://{uri.host}/?{uri.query}"))

    def stat(self, path: str) -> FileInfo | None:
        info = self.filesystem.get_file_info(path)
        return _file_info(info) if info.is_file else None

    def is_folder(self, path: str) -> bool:
        return self.filesystem.get_file_info(path).type == fs.FileType.Directory

    def children(self, path: str) -> list[str]:
        return [info.base_name for info in self._list(path, recursive=False)]

    def walk(self, path: str, enters: FolderFilter) -> Iterator[FileInfo]:
        return (_file_info(info) for info in self._list(path, recursive=True) if info.is_file)

    def open(self, path: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(path)

    def write(self, path: str, pieces: Pieces) -> None:
        self.filesystem.create_dir(posixpath.dirname(path))
        with (
            self._draft(path) as draft,
            self.filesystem.open_output_stream(draft, compression=None) as stream,
        ):
            for piece in pieces:
                stream.write(piece)

    def delete(self, path: str) -> None:
        if self.is_folder(path):
            self.filesystem.delete_dir(path)
        elif self.stat(path):
            self.filesystem.delete_file(path)

    def move(self, path: str, target: str) -> None:
        self.filesystem.move(path, target)

    def _list(self, path: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(path, recursive=recursive, allow_not_found=True)
        return self.filesystem.get_file_info(selector)


def _file_info(info: fs.FileInfo) -> FileInfo:
    return FileInfo(info.path, info.size, info.mtime and info.mtime.isoformat())
