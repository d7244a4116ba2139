"""How mvlib compiles its inner loops."""

import contextlib
import functools
import hashlib
import inspect
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipimport import zipimporter

import numba

# Left as a call, a loop would be optimised once alone and once in each caller. Freshly compiled
# and cached callers then run different copies, which round differently.
_VECTORISED = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "forceinline": True}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that runs on one thread and releases the GIL; `engine` runs many at once."""
    return _compile(function)


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `compiled`, and float sums may be reordered, which SIMD needs."""
    return _compile(function, **_VECTORISED)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `vectorised`, for a loop that Python never calls. It compiles sooner."""
    return _compile(function, **_VECTORISED, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper of compiled loops, pasted into them so that array arguments cost nothing."""
    return numba.njit(inline="always", error_model="numpy")(function)


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    loader = function.__globals__.get("__loader__")
    if isinstance(loader, zipimporter):
        with contextlib.suppress(OSError):
            _unzip_source(function, loader)
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Where nothing is writable, each process compiles for itself.
    if os.path.isfile(inspect.getfile(function)):
        with contextlib.suppress(RuntimeError):
            kernel.enable_caching()
    return kernel


def _unzip_source(function: Callable[..., Any], loader: zipimporter) -> None:
    """numba keeps machine code beside a source file, so give a zipped function a real one."""
    folder = _cache_folder(loader.archive)
    if folder is None:
        return
    source = folder / f"{function.__module__}.py"
    if not source.exists():
        draft = folder / os.urandom(6).hex()
        draft.write_bytes(loader.get_data(inspect.getfile(function)))
        os.utime(draft, (0, 0))  # workers race to write it, and a new date would void the cache
        draft.replace(source)
    function.__code__ = function.__code__.replace(co_filename=str(source))


@functools.cache
def _cache_folder(archive: str) -> Path | None:
    """In the user's cache, which outlasts the job, or else in the Spark executor's own folder."""
    name = f"mvlib-{hashlib.sha256(Path(archive).read_bytes()).hexdigest()[:16]}"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
    for parent in map(Path, filter(os.path.isabs, [home, scratch])):
        with contextlib.suppress(OSError):
            parent.mkdir(mode=0o700, exist_ok=True)
            if _is_private(parent):
                (parent / name).mkdir(mode=0o700, exist_ok=True)
                if _is_private(parent / name):
                    return parent / name
    return None


def _is_private(folder: Path) -> bool:
    """Whoever can write to a cache can run code as its reader."""
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & stat.S_IWOTH
