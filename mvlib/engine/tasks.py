"""The executors' half of the Spark engine: what runs inside a task."""

import errno
import gc
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, NamedTuple
from zipimport import zipimporter

from pyspark import Broadcast

from mvlib.engine.sums import Subtotal, add_subtrees, count_elements, cut, total
from mvlib.engine.threads import run_in_order
from mvlib.errors import MvlibError

# Marks a message for users, which reaches the driver inside a Java stack trace.
USER_ERROR = "mvlib user error: "
# A shuffle pays for each piece, and there is one per slice and partition.
MIN_SLICE_ELEMENTS = 2**17

Numbered = Iterable[tuple[int, Any]]

_n_frozen_modules = 0


class Partitioner(NamedTuple):
    """An even assignment of consecutive blocks to partitions."""

    n_blocks: int
    n_partitions: int

    def partition_of(self, block: int) -> int:
        return block * self.n_partitions // self.n_blocks

    def blocks_of(self, partition: int) -> list[int]:
        return [block for block in range(self.n_blocks) if self.partition_of(block) == partition]


def run_blocks(
    function: Callable[..., Any], shared: Broadcast, cores: int, blocks: Numbered
) -> Numbered:
    model = shared.value
    with _task():
        yield from run_in_order(lambda pair: (pair[0], function(pair[1], *model)), blocks, cores)


def split_blocks(split: Callable[..., Numbered], shared: Broadcast, blocks: Numbered) -> Numbered:
    with _task():
        for position, block in blocks:
            for order, (group, piece) in enumerate(split(block, *shared.value)):
                yield group, ((position, order), piece)


def merge_pieces(
    merge: Callable[..., Any], partitioner: Partitioner, partition: int, pieces: Numbered
) -> Numbered:
    groups = defaultdict(list)
    for group, piece in pieces:
        groups[group].append(piece)
    with _task():
        for group in partitioner.blocks_of(partition):
            in_order = sorted(groups.pop(group, []), key=itemgetter(0))
            yield group, merge([piece for _, piece in in_order])


def add_results(results: Numbered) -> list[Subtotal]:
    return add_subtrees(Subtotal(position, 1, result) for position, result in results)


def cut_subtotal(max_slices: int, subtotal: Subtotal) -> Numbered:
    n_slices = min(max_slices, 1 + count_elements(subtotal.value) // MIN_SLICE_ELEMENTS)
    return enumerate(subtotal._replace(value=part) for part in cut(subtotal.value, n_slices))


def with_task_number(span: int, n_slices: int, piece: tuple[int, Subtotal]) -> tuple[int, Any]:
    """Key a piece by its task. Each task gets one slice of the subtotals of `span` blocks."""
    number, subtotal = piece
    return subtotal.start // span * n_slices + number, piece


def add_pieces(keyed: Numbered) -> Numbered:
    """Add one task's pieces for one round. They are all of one slice, and keep its number."""
    pieces = sorted((piece for _, piece in keyed), key=lambda piece: piece[1].start)
    return [(pieces[0][0], added) for added in add_subtrees(subtotal for _, subtotal in pieces)]


def add_slice(pieces: Numbered) -> list[Any]:
    subtotals = [subtotal for _, subtotal in pieces]
    return [total(subtotals)] if subtotals else []


@contextmanager
def _task() -> Iterator[None]:
    try:
        yield
    except (MvlibError, OSError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # Spark's own disk; ours have no errno
            raise
        raise RuntimeError(USER_ERROR + json.dumps(str(error))) from None
    finally:
        _shorten_worker_turnaround()


def _shorten_worker_turnaround() -> None:
    """Shorten two chores of a reused PySpark worker, which take longer than many of our tasks."""
    global _n_frozen_modules
    # It has each zip importer read its archive's whole index again. They are remade on demand.
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
    # It also collects garbage, visiting every object that numba and SciPy made on import.
    if len(sys.modules) > _n_frozen_modules:
        _n_frozen_modules = len(sys.modules)
        gc.freeze()
