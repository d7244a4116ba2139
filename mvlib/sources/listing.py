"""Expansion of the user's paths into a list of files, in a fixed order, on the driver."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from urllib.parse import unquote

from mvlib.errors import MvlibError
from mvlib.results.folder import CLAIM, MANIFEST, is_result, read_manifest
from mvlib.sources import patterns
from mvlib.sources.lakehouse import LOG_FOLDERS, LakeTable, TablesAbove, tables_below
from mvlib.sources.streams import FILE_FAULTS, is_damage, open_bytes
from mvlib.storage import FileInfo, Location

COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz)$")
# What operating systems, editors, Spark, Hadoop and Hugging Face's datasets leave beside the data.
BOOKKEEPING = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|Thumbs\.db$|desktop\.ini$"
    r"|_(SUCCESS|metadata|common_metadata|(committed|started)_(vacuum)?\d+)$"
    r"|_(temporary|spark_metadata)/|dataset_(info|infos|dict)\.json$)"
    r"|_\$folder\$$"
)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class InputFile:
    location: Location
    label: str  # its path below the folder that was given; unique, and the stem of made-up ids
    size: int
    modified: str | None
    named: bool  # by the user, rather than found in a folder
    revision: str | int | None = None

    @classmethod
    def of(cls, location: Location, label: str, info: FileInfo, named: bool) -> "InputFile":
        return cls(location, label, info.size, info.modified, named, info.revision)

    def __str__(self) -> str:
        return self.location.name

    @property
    def version(self) -> list[object]:
        """A value that differs once the file has changed, or would be read in another way."""
        return [str(self), self.label, self.named, self.size, self.modified, self.revision]

    @property
    def is_compressed(self) -> bool:
        return bool(COMPRESSED.search(self.location.path.lower()))

    @property
    def suffix(self) -> str:
        """The lower-case suffix before any compression suffix, such as `csv` for data.CSV.gz."""
        return posixpath.splitext(COMPRESSED.sub("", self.location.path.lower()))[1][1:]

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive-style folders, such as lang=en/, stand for."""
        pairs = re.findall(r"([^/=]+)=([^/]*)/", self.label)
        return {name: None if value == HIVE_NULL else unquote(value) for name, value in pairs}

    def check_unchanged(self) -> None:
        """Refuse to go on with a file that is no longer the one that was listed."""
        now = self.location.stat() or FileInfo(self.location.path, 0)
        if (now.size, now.modified) != (self.size, self.modified):
            raise MvlibError(
                f"The input changed during the run: {self} was rewritten or removed. "
                "Run the command again once the input is at rest."
            )


def find_files(paths: Sequence[str], crawl_prefix: str | None = None) -> list[InputFile]:
    """List every file that `paths` name, once each, by its own name rather than by a link's."""
    files: dict[tuple[str, str], InputFile] = {}
    tables_above = TablesAbove()
    for path in paths:
        for found in _expand(path, tables_above):
            for file in _listed(found, crawl_prefix) if found.suffix == "paths" else [found]:
                identity = file.location.identity
                known = files.setdefault(identity, file)
                if known.location.path != identity[1] == file.location.path:
                    files[identity] = file
    uses = Counter(file.label for file in files.values())
    return [
        replace(file, label=str(file)) if uses[file.label] > 1 else file for file in files.values()
    ]


def files_in(folder: Location) -> list[InputFile]:
    """List the files at any depth, in order, without bookkeeping files and mvlib's results."""
    return _data_files(folder, dict(folder.walk()))


def result_holding(table: str, paths: Sequence[str]) -> Location | None:
    """Return the input's location, if it is one earlier result that has this table."""
    place = Location.of(paths[0])
    is_one = len(paths) == 1 and place.is_folder() and is_result(place)
    return place if is_one and table in read_manifest(place)["contents"] else None


def _expand(path: str, tables_above: TablesAbove) -> list[InputFile]:
    # A name may hold brackets without being a pattern.
    place, (root, pattern) = Location.of(path), patterns.split_pattern(path)
    tables: set[LakeTable] = set()
    if info := place.stat():
        folder, files = place.parent, [InputFile.of(place, place.base_name, info, named=True)]
    elif place.is_folder():
        folder = _pages_of(place) if is_result(place) else place
        files, tables = _search(folder, ["**"])
        if not files:
            raise MvlibError(f"{place} holds no files to read. {patterns.hint_at_contents(place)}")
    elif pattern:
        files, tables = _search(folder := Location.of(root), pattern.split("/"))
        if not files:
            raise MvlibError(f"No file matches {place}. {patterns.hint_at_contents(folder)}")
    else:
        raise MvlibError(f"{place} does not exist. {patterns.hint_at_neighbours(place)}")
    if any(file.suffix == "parquet" for file in files):
        tables |= set(tables_above(folder))
    for table in tables:
        if not (files := _without_dead_files(files, table)):
            raise MvlibError(f"{place} holds no rows of the table {table.root}.")
    return files


def _search(folder: Location, pattern: list[str]) -> tuple[list[InputFile], set[LakeTable]]:
    """Return the folder's files that match the pattern, and the tables among them."""

    def enters(path: str) -> bool:
        steps = path.split("/")
        is_wanted = patterns.leads_to_match(steps, pattern) and not BOOKKEEPING.search(f"{path}/")
        return is_wanted or steps[-1] in LOG_FOLDERS

    found = dict(folder.walk(enters))
    files = [f for f in _data_files(folder, found) if patterns.matches(f.label.split("/"), pattern)]
    return files, tables_below(folder, found)


def _data_files(folder: Location, found: dict[str, FileInfo]) -> list[InputFile]:
    # An --out folder inside the input folder must not be read back as pages.
    marks = (label for label in found if label.endswith((f"/{MANIFEST}", f"/{CLAIM}")))
    results = tuple(f"{up}/" for up in set(map(posixpath.dirname, marks)) if is_result(folder / up))

    def is_data(label: str) -> bool:
        # Hugging Face's state.json has too common a name to be passed over anywhere else.
        is_state = label.removesuffix("state.json") + "dataset_info.json" in found
        return not (is_state or BOOKKEEPING.search(label) or label.startswith(results))

    labels = filter(is_data, sorted(found))
    return [InputFile.of(folder / label, label, found[label], named=False) for label in labels]


def _without_dead_files(files: list[InputFile], table: LakeTable) -> list[InputFile]:
    root = posixpath.join(table.root.identity[1], "")
    paths = [file.location.identity[1] for file in files]
    if not any(path.startswith(root) for path in paths):
        return files
    is_live = table.live_files()
    return [
        file
        for file, path in zip(files, paths, strict=True)
        if not path.startswith(root) or is_live(path.removeprefix(root))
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
    """Yield the files in one of Common Crawl's listings."""
    if not prefix:
        raise MvlibError(
            f"{listing} lists the files of a crawl. Say where they lie, as in "
            "--crawl-prefix https://data.commoncrawl.org."
        )
    root = Location.of(prefix)
    try:
        with open_bytes(listing.location) as stream:
            labels = stream.read().decode().split()
    except (*FILE_FAULTS, UnicodeError) as error:
        if not is_damage(error):
            raise
        raise MvlibError(f"Cannot read {listing}: {error}. Download it again.") from None

    def describe(label: str) -> InputFile:
        if not (info := (place := root / label).stat()):
            raise MvlibError(f"{listing} lists {place}, which is missing. Check --crawl-prefix.")
        return InputFile.of(place, label, info, named=True)

    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        yield from pool.map(describe, labels)
