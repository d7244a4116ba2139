"""How mvlib compiles its inner loops."""

import contextlib
import inspect
import os
from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that runs on one thread and releases the GIL; `engine` runs many at once."""
    return _compile(function)


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `compiled`, and float sums may be reordered, which SIMD needs."""
    # Left as a call, it would be optimised once alone and once in each caller. Freshly compiled
    # and cached callers then run different copies, which round differently.
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"}, forceinline=True)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper of compiled loops, pasted into them so that array arguments cost nothing."""
    return numba.njit(inline="always", error_model="numpy")(function)


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Code shipped as a zip, or installed where nothing is writable, compiles in each process.
    if os.path.isfile(inspect.getfile(function)):
        with contextlib.suppress(RuntimeError):
            kernel.enable_caching()
    return kernel
