"""The numba decorators that compile mvlib's inner loops."""

import contextlib
import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipimport import zipimporter

import numba

from mvlib.utils.caches import fingerprint, private_cache

# Left as a call, a loop would be optimised once alone and once in each caller. Freshly compiled
# and cached callers then run different copies, which round differently.
_VECTORISED = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "forceinline": True}


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a loop that runs on one thread and releases the GIL; `engine` runs many at once."""
    loader = function.__globals__.get("__loader__")
    if isinstance(loader, zipimporter):
        with contextlib.suppress(OSError):
            _unzip_source(function, loader)
    # This names the cache, which numba cannot even open once a class of an argument has moved.
    function.__qualname__ += f"_{fingerprint(repr(function.__annotations__))[:8]}"
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Where nothing is writable, each process compiles for itself.
    if os.path.isfile(inspect.getfile(function)):
        with contextlib.suppress(RuntimeError):
            kernel.enable_caching()
    return kernel


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile like `compiled`, but allow float sums to be reordered, which SIMD needs."""
    return compiled(function, **_VECTORISED)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile like `vectorised`, but sooner, for a loop that Python never calls."""
    return compiled(function, **_VECTORISED, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper that is inlined into its callers, so that array arguments cost nothing."""
    return numba.njit(inline="always", error_model="numpy")(function)


def _unzip_source(function: Callable[..., Any], loader: zipimporter) -> None:
    """Give a zipped function a real source file, since numba keeps machine code beside one."""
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
    return private_cache(hashlib.sha256(Path(archive).read_bytes()).hexdigest()[:16])
