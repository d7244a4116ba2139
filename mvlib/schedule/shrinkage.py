"""Sources that vanish from the input or return to it, judged by the names and sizes of files."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from mvlib.errors import InputShrank
from mvlib.sources.patterns import covers_name
from mvlib.storage import split_options

Sizes = dict[str, int]  # in bytes, by the name of a file or of the folder that directly holds it

LITTLE = 0.1  # a file or folder has vanished if less than this share of it is left
MAX_VANISHED_SHARE = 0.05  # of the input
MIN_REPLACED_SHARE = 0.5  # of what vanished, for it to count as moved or renamed


def likeness(ours: Sizes, theirs: Sizes) -> float:
    """Return the share of two inputs' bytes that both have, from 0 to 1."""
    first, second = Counter(ours), Counter(theirs)
    return (first & second).total() / max((first | second).total(), 1)


def has_returned(earlier: Sizes, last: Sizes, now: Sizes) -> bool:
    """Tell whether a file or folder that an earlier run had, and the last one lacked, is back."""
    by_folder = _by_folder(earlier), _by_folder(last), _by_folder(now)
    views = (earlier, last, now), by_folder
    return any(_vanished(a, b).keys() - _vanished(a, c).keys() for a, b, c in views)


def check_sources(before: Sizes, now: Sizes, paths: Sequence[str]) -> None:
    """Refuse input that has lost folders, or has emptied files, that `paths` still ask for.

    A file that is removed from among others is an ordinary change.
    """
    total = sum(before.values())
    before = {
        name: size
        for name, size in before.items()
        if name in now or any(covers_name(path, name) for path in paths)
    }
    lost, n_replaced = _lost_sources(before, now), _replacing_bytes(before, now)
    n_lost = sum(lost.values())
    if n_lost >= MAX_VANISHED_SHARE * total and n_replaced < MIN_REPLACED_SHARE * n_lost:
        others = f" and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        raise InputShrank(
            f"{n_lost / total:.0%} of the input is now empty or gone: "
            f"{max(lost, key=lost.__getitem__)}{others}. So the published run stays. "
            "If that is right, run once with --allow-shrink."
        )


def _lost_sources(before: Sizes, now: Sizes) -> Sizes:
    """Return the folders that have vanished, and the emptied files in other folders."""
    old, new = _by_folder(before), _by_folder(now)
    lost = _vanished(old, new)
    lost |= {name: n for name, n in _emptied(before, now).items() if _folder(name) not in lost}
    # In a rolling window, as many folders of a series come as go.
    turnover = Counter(map(_series, new.keys() - old.keys()))
    turnover.subtract(map(_series, lost))
    return {name: size for name, size in lost.items() if turnover[_series(name)] < 0}


def _replacing_bytes(before: Sizes, now: Sizes) -> int:
    """Add up the new files that may hold what was lost: renamed, rotated or moved ones."""
    known_series = set(map(_series, _by_folder(before)))
    rotated = set(map(_folder, _emptied(before, now)))
    moved_sizes = {before[name] for name in before.keys() - now.keys()}
    return sum(
        now[name]
        for name in now.keys() - before.keys()
        if _series(_folder(name)) not in known_series
        or _folder(name) in rotated
        or now[name] in moved_sizes
    )


def _emptied(before: Sizes, now: Sizes) -> Sizes:
    return _vanished({name: size for name, size in before.items() if name in now}, now)


def _vanished(before: Sizes, now: Sizes) -> Sizes:
    return {name: size for name, size in before.items() if now.get(name, 0) < LITTLE * size}


def _by_folder(sizes: Sizes) -> Sizes:
    totals: Counter[str] = Counter()
    for name, size in sizes.items():
        totals[_folder(name)] += size
    return totals


def _folder(name: str) -> str:
    return posixpath.dirname(split_options(name)[0])


def _series(name: str) -> str:
    """Return what folders that differ only in numbers, such as dates, have in common."""
    return re.sub(r"\d+", "0", name)
