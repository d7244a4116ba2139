"""The input's files and folders from one run to the next, by their sizes alone."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mvlib.corpus.files import InputFile
from mvlib.corpus.paths import covers
from mvlib.errors import InputShrank
from mvlib.storage import Location, split_options

Sizes = dict[str, int]  # in bytes, by the file's name

# A file or folder with this share of the input is a source. It has vanished if little is left.
MIN_SOURCE_SHARE, LITTLE = 0.02, 0.1
# New folders beside it take its place, as in a rolling window, if they are this much of its size.
MIN_SUCCESSOR_SHARE = 0.5


def sizes_of(files: Iterable[InputFile]) -> Sizes:
    return {str(file): file.size for file in files}


def likeness(ours: Sizes, theirs: Sizes) -> float:
    """Return the share of two inputs' bytes that both have, from 0 to 1."""
    first, second = Counter(ours), Counter(theirs)
    return (first & second).total() / max((first | second).total(), 1)


def check_sources(before: Sizes, now: Sizes, paths: Sequence[str]) -> None:
    """Refuse input that has lost a folder, or has an emptied file, that `paths` still ask for.

    A file that is removed from among others is an ordinary change.
    """
    old, new = _with_folders(before), _with_folders(now)
    least = MIN_SOURCE_SHARE * (total := sum(before.values()))
    for source in sorted(source for source, size in old.items() if size >= least):
        if new[source] >= LITTLE * old[source] or (source in before and source not in now):
            continue
        beside = (s for s in new if s not in old and _parent(s) == _parent(source))
        if sum(new[s] for s in beside if s not in now) >= MIN_SUCCESSOR_SHARE * old[source]:
            continue
        example = Location.of(next(file for file in before if source in _with_parents(file)))
        if any(covers(path, example) for path in paths):
            raise InputShrank(
                f"{source} was {old[source] / total:.0%} of the input and is now empty or gone, so "
                "the published run stays. If that is right, run once with --allow-shrink."
            )


def _with_folders(sizes: Sizes) -> Counter[str]:
    totals: Counter[str] = Counter()
    for file, size in sizes.items():
        totals.update(dict.fromkeys(_with_parents(file), size))
    return totals


def _with_parents(name: str) -> Iterator[str]:
    yield name
    while (parent := _parent(name)) != name:
        yield (name := parent)


def _parent(name: str) -> str:
    return posixpath.dirname(split_options(name)[0])
