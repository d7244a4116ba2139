"""From what the user typed to a list of files, in a fixed order. Runs on the driver."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from pyarrow import fs

from mvlib.corpus.paths import hint_at_contents, hint_at_neighbours, matches, split_pattern
from mvlib.corpus.streams import FILE_FAULTS, open_bytes
from mvlib.errors import MvlibError
from mvlib.runs.result import CLAIM, MANIFEST, is_result, read_manifest
from mvlib.storage import Location, redacted

COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|bz2)$")
# What operating systems, editors, Spark and Hadoop leave beside the data.
BOOKKEEPING = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|Thumbs\.db$|desktop\.ini$"
    r"|_(SUCCESS|metadata|common_metadata|(committed|started)_(vacuum)?\d+)$"
    r"|_(temporary|spark_metadata)/)"
)
# The logs of Delta Lake and Iceberg, whose tables keep the files of deleted rows.
TABLE_LOG = re.compile(
    r"(^|/)(_delta_log/|metadata/(v\d+|\d{5}-[0-9a-f-]+)(\.gz)?\.metadata\.json$)"
)
FOLDER = fs.FileType.Directory
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InputFile:
    location: Location
    label: str  # its path below the folder that was given; unique, and the stem of made-up ids
    size: int
    modified: str | None
    named: bool  # by the user, rather than found in a folder

    def __str__(self) -> str:
        return self.location.name

    @property
    def version(self) -> list[object]:
        """Differs once the file has changed, or would be read in another way."""
        changed = None
        if self.location.is_local:  # cp -p and rsync can keep both size and time, but not this
            with suppress(OSError):
                changed = os.stat(self.location.path).st_ctime_ns
        return [str(self), self.label, self.named, self.size, self.modified, changed]

    @property
    def is_compressed(self) -> bool:
        return bool(COMPRESSED.search(self.location.path.lower()))

    @property
    def suffix(self) -> str:
        """`csv` for data.CSV.gz."""
        return posixpath.splitext(COMPRESSED.sub("", self.location.path.lower()))[1][1:]

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive-style folders, such as lang=en/, stand for."""
        pairs = re.findall(r"([^/=]+)=([^/]*)/", self.label)
        return {name: None if value == HIVE_NULL else unquote(value) for name, value in pairs}


def find_files(paths: Sequence[str], crawl_prefix: str | None = None) -> list[InputFile]:
    """Every file that `paths` name, once each."""
    files: dict[tuple[str, str], InputFile] = {}
    for path in paths:
        for found in _expand(path):
            if TABLE_LOG.search(found.label):
                raise MvlibError(
                    f"{found} belongs to a Delta or Iceberg table, whose files may hold deleted "
                    "rows. Write the table out as plain Parquet or, if rows were only ever added, "
                    "give its data files: 'table/**/part-*' for Delta, table/data for Iceberg."
                )
            for file in _listed(found, crawl_prefix) if found.suffix == "paths" else [found]:
                files.setdefault((file.location.host, file.location.path), file)
    uses = Counter(file.label for file in files.values())
    return [
        replace(file, label=str(file)) if uses[file.label] > 1 else file for file in files.values()
    ]


def result_holding(table: str, paths: Sequence[str]) -> Location | None:
    """The input, if it is one earlier result that has this table."""
    place = Location.of(paths[0])
    is_one = len(paths) == 1 and place.is_folder() and is_result(place)
    return place if is_one and table in read_manifest(place)["contents"] else None


def local_bytes(files: Sequence[InputFile]) -> int | None:
    """The files' total size; None if any is remote."""
    return sum(f.size for f in files) if all(f.location.is_local for f in files) else None


def _expand(path: str) -> list[InputFile]:
    if path.startswith(("http://", "https://")):
        raise MvlibError(
            f"mvlib does not download {redacted(path)}. Save it first, or give an s3:// URI."
        )
    root, pattern = split_pattern(path)
    # A name may hold brackets without being a pattern.
    place = Location.of(path)
    info = place.filesystem.get_file_info(place.path)
    if info.is_file:
        return [_describe(place, info.base_name, info, named=True)]
    if info.type == FOLDER:
        files = list(files_in(_pages_of(place) if is_result(place) else place))
        if not files:
            raise MvlibError(f"{place} holds no files to read. {hint_at_contents(place)}")
        return files
    if not pattern:
        raise MvlibError(f"{place} does not exist. {hint_at_neighbours(place)}")
    folder = Location.of(root)
    files = [f for f in files_in(folder) if matches(f.label.split("/"), pattern.split("/"))]
    if not files:
        raise MvlibError(f"No file matches {place}. {hint_at_contents(folder)}")
    return files


def files_in(folder: Location) -> Iterator[InputFile]:
    """At any depth, in order, without bookkeeping files and mvlib's results."""
    selector = fs.FileSelector(folder.path, recursive=True, allow_not_found=True)
    start = len(folder.path.rstrip("/")) + 1
    infos = folder.filesystem.get_file_info(selector)
    if folder.is_local and folder.is_folder():
        infos += _broken_links([folder.path, *(i.path for i in infos if i.type == FOLDER)])
    found = {info.path[start:]: info for info in infos}
    # An --out folder inside the input folder must not be read back as pages.
    marked = {
        posixpath.dirname(label) for label in found if label.endswith((f"/{MANIFEST}", f"/{CLAIM}"))
    }
    results = tuple(f"{label}/" for label in marked if is_result(folder / label))
    for label, info in sorted(found.items()):
        if info.is_file and not BOOKKEEPING.search(label) and not label.startswith(results):
            yield _describe(folder / label, label, info, named=False)


def _broken_links(folders: list[str]) -> list[fs.FileInfo]:
    """Arrow's listing omits them. As files, they are reported when they fail to open."""
    links = (entry.path for folder in folders for entry in os.scandir(folder) if entry.is_symlink())
    return [
        fs.FileInfo(link, fs.FileType.File, size=0) for link in links if not os.path.exists(link)
    ]


def _pages_of(result: Location) -> Location:
    manifest = read_manifest(result)
    if "pages" not in manifest["contents"]:
        raise MvlibError(
            f"{result} is the result of `mvlib {manifest['command']}`, which holds no pages. "
            "Give the original files, or the result of `mvlib ingest`."
        )
    return result / "pages"


def _listed(listing: InputFile, prefix: str | None) -> Iterator[InputFile]:
    """The files in one of Common Crawl's listings."""
    if not prefix:
        raise MvlibError(
            f"{listing} lists the files of a crawl. Say where they lie, as in "
            "--crawl-prefix s3://commoncrawl."
        )
    root = Location.of(prefix)
    try:
        with open_bytes(listing.location) as stream:
            labels = stream.read().decode().split()
    except (*FILE_FAULTS, UnicodeError) as error:
        raise MvlibError(f"Cannot read {listing}: {error}. Download it again.") from None
    places = [root / label for label in labels]
    infos = root.filesystem.get_file_info([place.path for place in places])
    for place, label, info in zip(places, labels, infos, strict=True):
        if not info.is_file:
            raise MvlibError(f"{listing} lists {place}, which is missing. Check --crawl-prefix.")
        yield _describe(place, label, info, named=True)


def _describe(location: Location, label: str, info: fs.FileInfo, named: bool) -> InputFile:
    return InputFile(location, label, info.size, info.mtime and info.mtime.isoformat(), named)
