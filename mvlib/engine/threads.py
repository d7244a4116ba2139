"""The engine for data that fits in this process."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from mvlib import progress
from mvlib.engine.capacity import available_cores
from mvlib.engine.shards import Engine, Shards
from mvlib.engine.sums import Subtotal, total


def run_in_order(
    function: Callable[[Any], Any], blocks: Iterable[Any], cores: int
) -> Iterator[Any]:
    """Yield each block's result, from `cores` threads that each get one BLAS thread."""
    with _thread_pools(len(sys.modules)).limit(limits=1), ThreadPoolExecutor(cores) as pool:
        running: deque[Future[Any]] = deque()
        for block in blocks:
            running.append(pool.submit(function, block))
            # Results can be as large as the model, so only a few may wait.
            if len(running) > cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Find the native thread pools. That outlasts a small pass, so it is cached until an import."""
    return ThreadpoolController()


class ThreadEngine(Engine):
    name = "threads"

    def __init__(self, cores: int | None = None) -> None:
        self._cores = cores or available_cores()

    @property
    def cores(self) -> int:
        return self._cores

    def distribute(self, blocks: Sequence[Any]) -> "ThreadShards":
        return ThreadShards(self, list(blocks))


@dataclass(eq=False, repr=False)
class ThreadShards(Shards[Any]):
    engine: ThreadEngine
    _blocks: list[Any]

    def __len__(self) -> int:
        return len(self._blocks)

    def map(self, function: Callable[..., Any], *shared: Any) -> "ThreadShards":
        return self.engine.distribute(self.collect(function, *shared))

    def regroup(
        self, split: Callable[..., Any], merge: Callable[..., Any], n_groups: int, *shared: Any
    ) -> "ThreadShards":
        groups: list[list[Any]] = [[] for _ in range(n_groups)]
        for pieces in self._run(lambda block: list(split(block, *shared))):
            for group, piece in pieces:
                groups[group].append(piece)
        return self.engine.distribute(groups).map(merge)

    def sum(self, function: Callable[..., Any], *shared: Any) -> Any:
        results = self._run(lambda block: function(block, *shared))
        return total(Subtotal(position, 1, result) for position, result in enumerate(results))

    def collect(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        return list(self._run(lambda block: function(block, *shared)))

    def zip(self, other: Any) -> "ThreadShards":
        return self.engine.distribute(list(zip(self._blocks, other._blocks, strict=True)))

    def numbered(self) -> "ThreadShards":
        return self.engine.distribute(list(enumerate(self._blocks)))

    def _run(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        done = 0
        with progress.gauge(lambda: (done, len(self))):
            for result in run_in_order(function, self._blocks, self.engine.cores):
                done += 1
                yield result
