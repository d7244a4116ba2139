"""Glob patterns in users' paths, and hints for paths that do not exist."""

import difflib
import glob
import itertools
import os
import posixpath
from fnmatch import fnmatchcase

from mvlib.storage import Location, is_uri, redacted, split_options


def split_pattern(path: str) -> tuple[str, str]:
    """Return (the folder before the first wildcard, with a URI's options; the rest)."""
    path, options = split_options(path)
    steps = path.rstrip("/").split("/")
    magic = (n for n, step in enumerate(steps) if glob.has_magic(step))
    fixed = next((n for n in magic if not os.path.isdir("/".join(steps[: n + 1]))), len(steps))
    start = "/" if path.startswith("/") else "."
    return ("/".join(steps[:fixed]) or start) + options, "/".join(steps[fixed:])


def covers(path: str, target: Location) -> bool:
    """Return whether a path is the target, a folder above it, or a pattern that matches it."""
    if _is_remote(path):
        return covers_name(path, target.name)
    return covers_name(*(os.path.realpath(place.path) for place in (Location.of(path), target)))


def covers_name(path: str, name: str) -> bool:
    """Test as `covers` does, but follow no link and open no connection."""
    path, name = (
        _without_scheme(redacted(text)) if _is_remote(text) else Location.of(text).path
        for text in (path, name)
    )
    is_within = f"{name}/".startswith(f"{path.rstrip('/')}/")
    return is_within or matches(name.split("/"), path.rstrip("/").split("/"))


def matches(steps: list[str], pattern: list[str]) -> bool:
    """Return whether the pattern matches a path or one of the folders above it."""
    if not pattern or not steps:
        return not pattern
    if pattern[0] == "**":
        return matches(steps, pattern[1:]) or matches(steps[1:], pattern)
    return fnmatchcase(steps[0], pattern[0]) and matches(steps[1:], pattern[1:])


def leads_to_match(steps: list[str], pattern: list[str]) -> bool:
    """Return whether the pattern may match some path below this folder."""
    pairs = itertools.takewhile(lambda pair: pair[1] != "**", zip(steps, pattern, strict=False))
    return all(itertools.starmap(fnmatchcase, pairs))


def hint_at_neighbours(missing: Location) -> str:
    """Suggest a similar name for the first missing step of a path, or list what is there."""
    path, options = split_options(missing.uri)
    parent, name = posixpath.split(path.rstrip("/"))
    if not missing.is_local and missing.parent == missing:
        return "Check the address."
    folder = Location.of((parent or ".") + options)
    if not folder.is_folder():
        return hint_at_neighbours(folder)
    close = difflib.get_close_matches(name, folder.children(), 1)
    if not close:
        return hint_at_contents(folder)
    return f"Did you mean {folder / close[0] if parent else close[0]}?"


def hint_at_contents(folder: Location) -> str:
    if not folder.is_folder():
        return f"There is no folder {folder}."
    names = folder.children()
    shown = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    return f"The folder {folder} holds {shown or 'nothing'}."


def _is_remote(path: str) -> bool:
    return is_uri(path) and not path.lower().startswith("file:")


def _without_scheme(uri: str) -> str:
    return split_options(uri)[0].partition(":")[2].lstrip("/")
