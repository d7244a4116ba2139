"""Refusing a model that will not fit in memory, before any work is spent on it."""

from collections.abc import Iterator
from typing import NamedTuple

from mvlib.engine import Engine
from mvlib.engine.launch import machine_memory
from mvlib.errors import MvlibError

BYTES_PER_PROBABILITY = 4
# Ω, a block's expected counts, the subtotals that wait for a sibling, and their pickles.
COPIES_PER_TASK = 6
# Ω, the broadcast, two subtotals as they arrive, and their sum.
COPIES_ON_DRIVER = 6


class Limit(NamedTuple):
    place: str
    n_bytes: int
    copies: int  # of the model, at the peak
    remedy: str


def check_capacity(engine: Engine, n_terms: int, n_facets: int, setting: str = "-k") -> None:
    size = BYTES_PER_PROBABILITY * n_terms * n_facets
    limit = min(_limits(engine), key=lambda limit: limit.n_bytes / limit.copies)
    if limit.copies * size > limit.n_bytes:
        most = limit.n_bytes * n_facets // (limit.copies * size)
        raise MvlibError(
            f"{n_facets:,} facets of {n_terms:,} terms make a model of {_spell(size)}. A fit needs "
            f"{_spell(limit.copies * size)} of {limit.place}, which is {_spell(limit.n_bytes)}. "
            f"Lower {setting} to {most:,}, keep fewer terms, or {limit.remedy}."
        )


def _limits(engine: Engine) -> Iterator[Limit]:
    context = getattr(engine, "context", None)
    if context is None:
        copies = COPIES_ON_DRIVER + 2 * engine.cores
        yield Limit("this machine's memory", machine_memory(), copies, "use a larger machine")
        return
    from mvlib.engine.frames import memory_settings

    spark = memory_settings(context)
    copies = COPIES_ON_DRIVER + (COPIES_PER_TASK * engine.cores if spark.is_local else 0)
    yield Limit("the driver machine's memory", machine_memory(), copies, "use a larger machine")
    yield Limit("the driver's heap", spark.driver_heap, 4, "raise --driver-memory")
    if spark.max_result:
        yield Limit("spark.driver.maxResultSize", spark.max_result, 2, "raise that setting")
    if not spark.is_local:
        copies = COPIES_PER_TASK * spark.tasks_per_executor
        yield Limit("an executor's memory", spark.executor, copies, "raise --executor-memory")


def _spell(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"
