"""The machine's cores and memory, and checks that refuse a model too large for them."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mvlib.engine.shards import Engine
from mvlib.errors import MvlibError

# The model, a block's result, the subtotals that wait for a sibling, and their pickles.
COPIES_PER_TASK = 6
# The model, its broadcast, two subtotals as they arrive, and their sum.
COPIES_ON_DRIVER = 6
# An executor's memory beyond its heap, by Spark's defaults.
OVERHEAD_SHARE, MIN_OVERHEAD = 0.1, 384 * 2**20


class Limit(NamedTuple):
    place: str
    n_bytes: int
    copies: int  # how many copies of the model it holds at the peak
    remedy: str


def check_memory(engine: Engine, size: int, subject: str, advice: Callable[[float], str]) -> None:
    """Refuse a fit that lacks the memory to broadcast and sum `size` bytes in each pass.

    The engine is also told the size. In the error, `subject` names what is that large, and
    `advice(share)` says how to shrink it to that share.
    """
    engine.largest_sum = size
    limit = min(_limits(engine), key=lambda limit: limit.n_bytes / limit.copies)
    needed = limit.copies * size
    if needed > limit.n_bytes:
        raise MvlibError(
            f"{subject} make a model of {_in_units(size)}. A fit needs {_in_units(needed)} of "
            f"{limit.place}, which is {_in_units(limit.n_bytes)}. "
            f"{advice(limit.n_bytes / needed)}, or {limit.remedy}."
        )


def _limits(engine: Any) -> Iterator[Limit]:
    if engine.name != "spark":
        copies = COPIES_ON_DRIVER + 2 * engine.cores
        yield Limit("this machine's memory", machine_memory(), copies, "use a larger machine")
        return
    conf = engine.context._jsc.sc().conf()
    copies = COPIES_ON_DRIVER + (COPIES_PER_TASK * engine.cores if engine.is_local else 0)
    yield Limit("the driver machine's memory", machine_memory(), copies, "use a larger machine")
    yield Limit("the driver's heap", engine.heap, 4, "raise --driver-memory")
    if max_result := conf.getSizeAsBytes("spark.driver.maxResultSize", "1g"):
        yield Limit("spark.driver.maxResultSize", max_result, 2, "raise that setting")
    if not engine.is_local:
        n_tasks = int(conf.getInt("spark.executor.cores", 1) / engine.task_cpus)
        copies = COPIES_PER_TASK * max(n_tasks, 1)
        yield Limit("an executor's memory", _total_bytes(conf), copies, "raise --executor-memory")


def _total_bytes(conf: Any) -> int:
    """Return an executor's memory in bytes: its heap, overhead and Python memory together."""

    def size(key: str, default: str = "0") -> int:
        return conf.getSizeAsMb(f"spark.executor.{key}", default) * 2**20

    heap = size("memory", "1g")
    overhead = size("memoryOverhead") or max(OVERHEAD_SHARE * heap, MIN_OVERHEAD)
    return int(heap + overhead) + size("pyspark.memory")


def _in_units(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"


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
