"""The cores and memory that this process may use, within the limits of its container."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path


@functools.cache
def available_cores() -> int:
    import joblib  # executors never ask, and so are spared the import

    return joblib.cpu_count()


def machine_memory() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *memory_limits()])


def memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the limits in bytes of this process's Linux cgroup (v1 or v2) and those above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for folder in [group, *group.parents]:
            with contextlib.suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
