"""The engine for clusters. Every RDD, broadcast and JVM handle in mvlib is in this package.

An RDD holds (position, block) pairs, and each partition a run of consecutive blocks.
"""

import errno
import json
import math
import os
import pickle
import re
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, cast

from py4j.protocol import Py4JError
from pyspark import RDD, Broadcast, SparkContext, StorageLevel, cloudpickle
from pyspark.serializers import BatchedSerializer, CPickleSerializer

from mvlib import progress
from mvlib.engine import shipping, tasks
from mvlib.engine.shards import Engine, Shards
from mvlib.engine.sums import join, total
from mvlib.errors import MvlibError

MAX_BLOCKS_PER_TASK = 8
# Up to this many subtotals go straight to the driver, which saves a shuffle.
MAX_DIRECT_SUBTOTALS = 2
# The JVM copies a result several times, and a driver that runs out of heap there hangs.
MAX_RESULT_SHARE_OF_HEAP = 1 / 32
# A sum has a slice per core up to this many, and more only to bound what one task must hold.
MAX_PARALLEL_SLICES = 32
MAX_RESULTS_PER_SLICE = 4
MAX_ADDENDS = 64  # a power of two
# One block per JVM record: blocks then stream through a task, and `zip` lines them up.
ONE_BY_ONE = BatchedSerializer(CPickleSerializer(), 1)
DISK_FULL = os.strerror(errno.ENOSPC)


class SparkEngine(Engine):
    name = "spark"

    def __init__(self, context: SparkContext, partitions: int | None = None) -> None:
        self.context = context
        self.task_cpus = float(context.getConf().get("spark.task.cpus") or 1)  # may be a fraction
        self.task_cores = max(int(self.task_cpus), 1)
        self._partitions = partitions
        self._unreferenced: deque[Callable[[], object]] = deque()
        self.is_local = context._jsc.sc().isLocal()
        self.heap: int = cast(Any, context._jvm).java.lang.Runtime.getRuntime().maxMemory()
        if not self.is_local:
            shipping.ship_code(context)

    @property
    def cores(self) -> int:
        return self._partitions or self.context.defaultParallelism

    def distribute(self, blocks: Sequence[Any]) -> "SparkShards":
        # One task each: these are mostly file splits, of uneven cost and already large.
        rdd = self.context.parallelize(list(enumerate(blocks)), len(blocks))
        return SparkShards(self, rdd, len(blocks))

    def check_executors(self, n_tasks: int) -> None:
        with self.action():
            shipping.check_imports(self.context, n_tasks)

    def count_partitions(self, n_blocks: int) -> int:
        wanted = max(self.cores // self.task_cores, -(-n_blocks // MAX_BLOCKS_PER_TASK))
        return min(n_blocks, self._partitions or wanted)

    @property
    def fewest_slices(self) -> int:
        """The fewest slices of a sum that keep each a small part of the driver's heap."""
        return math.ceil(self.largest_sum / (MAX_RESULT_SHARE_OF_HEAP * self.heap))

    def free_with(self, owner: object, free: Callable[[], object]) -> None:
        """Call `free` some time after `owner` is gone; a finaliser itself may not call the JVM."""
        weakref.finalize(owner, self._unreferenced.append, free)

    def free_unreferenced(self) -> None:
        while self._unreferenced:
            self._unreferenced.popleft()()

    @contextmanager
    def action(self) -> Iterator[None]:
        """Wrap a Spark action: show its progress, and pass on an executor's message for users."""
        self.free_unreferenced()
        try:
            with progress.gauge(self._tasks_done):
                yield
        except Exception as error:  # its class depends on whether a SQL session is active
            if message := re.search(tasks.USER_ERROR + r'(".*")', str(error)):
                raise MvlibError(json.loads(message[1])) from None
            if DISK_FULL in str(error):
                raise self._scratch_is_full() from error
            if isinstance(error, Py4JError):
                raise _in_one_line(error) from error
            raise

    def broadcast(self, shared: tuple[Any, ...]) -> Broadcast:
        try:
            return self.context.broadcast(_Shared(shared))
        except Exception as error:  # it goes through a file, and PySpark rewraps what that raises
            if DISK_FULL in str(error):
                raise self._scratch_is_full() from error
            raise

    def _scratch_is_full(self) -> MvlibError:
        own = os.path.dirname(os.path.dirname(self.context._temp_dir))
        place = own if self.is_local else f"{own} on the driver, or spark.local.dir on an executor"
        return MvlibError(
            f"Spark cannot write to {place}: {DISK_FULL}. "
            "Make room, or set SPARK_LOCAL_DIRS to a larger disk."
        )

    def _tasks_done(self) -> tuple[int, int]:
        tracker = self.context.statusTracker()
        stages = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))
        return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)


def _in_one_line(error: Exception) -> MvlibError:
    """Return a one-line error with the cause in a Java stack trace, or the Python error in it."""
    causes = re.findall(r"(?m)^(?:: )?[\w.$]+(?:Error|Exception)\b.*", str(error))
    of_python = [cause for cause in causes if re.match(r"\w+Error", cause)]
    cause = next(iter(of_python or causes), str(error)).removeprefix(": ").rstrip(". ")
    has_died = re.search("exited unexpectedly|ExecutorLost|OutOfMemory", str(error))
    advice = "Give the executors more memory, or add" if has_died else "Add"
    return MvlibError(f"Spark failed with {cause}. {advice} --verbose to see its log.")


class _Shared(tuple):
    """A broadcast's value, which arrives as a plain tuple. It may hold closures, as on threads."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(tuple(self)),)


class _KeptBroadcast:
    """A broadcast that stays alive while a lost block might have to be recomputed from it."""

    def __init__(self, engine: SparkEngine, shared: tuple[Any, ...]) -> None:
        self.broadcast: Broadcast[Any] = engine.broadcast(shared)
        engine.free_with(self, self.broadcast.destroy)


@dataclass(eq=False, repr=False)
class SparkShards(Shards[Any]):
    engine: SparkEngine
    _rdd: RDD
    _n_blocks: int
    _broadcasts: Sequence[_KeptBroadcast] = ()
    _viewed: Sequence["SparkShards"] = ()  # a view has no cache of its own, so it keeps theirs

    def __len__(self) -> int:
        return self._n_blocks

    def map(self, function: Callable[..., Any], *shared: Any) -> "SparkShards":
        kept = _KeptBroadcast(self.engine, shared)
        return self._persist(self._apply(function, kept.broadcast), len(self), kept)

    def regroup(
        self,
        split: Callable[..., Any],
        merge: Callable[..., Any],
        n_groups: int,
        *shared: Any,
        n_partitions: int | None = None,
    ) -> "SparkShards":
        n_partitions = n_partitions or self.engine.count_partitions(n_groups)
        partitioner = tasks.Partitioner(n_groups, n_partitions)
        kept = _KeptBroadcast(self.engine, shared)
        blocks = (
            self._rdd.mapPartitions(partial(tasks.split_blocks, split, kept.broadcast))
            .partitionBy(n_partitions, partitioner.partition_of)
            .mapPartitionsWithIndex(partial(tasks.merge_pieces, merge, partitioner))
        )
        return self._persist(blocks, n_groups, kept)

    def sum(self, function: Callable[..., Any], *shared: Any) -> Any:
        with self._results(function, shared) as results:
            subtotals = results.mapPartitions(tasks.add_results)
            n_partitions = results.getNumPartitions()
            are_few = n_partitions <= MAX_DIRECT_SUBTOTALS and len(self).bit_count() == 1
            if are_few and self.engine.fewest_slices <= 1:
                return total(subtotals.collect())
            return self._add_in_slices(subtotals, n_partitions)

    def _add_in_slices(self, subtotals: RDD, n_partitions: int) -> Any:
        """Add each slice on the executors, in rounds if one task could not hold all its addends."""
        n_addends = min(n_partitions, MAX_ADDENDS)
        n_slices = min(n_addends, self.engine.cores, MAX_PARALLEL_SLICES)
        n_slices = max(n_slices, n_addends // MAX_RESULTS_PER_SLICE, self.engine.fewest_slices)
        pieces = subtotals.flatMap(partial(tasks.cut_subtotal, n_slices))
        rounds: list[RDD] = []
        span = 2 ** ((len(self) // n_partitions).bit_length() - 1)  # blocks per subtree
        while not rounds or span < len(self):
            span *= MAX_ADDENDS
            keyed = pieces.map(partial(tasks.with_task_number, span, n_slices))
            n_tasks = n_slices * -(-len(self) // span)
            pieces = keyed.partitionBy(n_tasks, int).mapPartitions(tasks.add_pieces)
            rounds.append(pieces)
        try:
            return join(pieces.mapPartitions(tasks.add_slice).collect())
        finally:
            for shuffled in rounds:
                _delete_shuffle_files(shuffled)

    def collect(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        with self._results(function, shared) as results:
            return results.values().collect()

    def zip(self, other: Any) -> "SparkShards":
        n_partitions = self._rdd.getNumPartitions()
        if other._rdd.getNumPartitions() != n_partitions:  # executors have come or gone between
            other = other.numbered().regroup(
                lambda pair: [pair], itemgetter(0), len(self), n_partitions=n_partitions
            )
        pairs = self._rdd.zip(other._rdd).map(lambda pair: (pair[0][0], (pair[0][1], pair[1][1])))
        return self._view(pairs, other)

    def numbered(self) -> "SparkShards":
        return self._view(self._rdd.map(lambda pair: (pair[0], pair)))

    def _apply(self, function: Callable[..., Any], shared: Broadcast) -> RDD:
        run = partial(tasks.run_blocks, function, shared, self.engine.task_cores)
        return self._rdd.mapPartitions(run)

    @contextmanager
    def _results(self, function: Callable[..., Any], shared: tuple[Any, ...]) -> Iterator[RDD]:
        broadcast = self.engine.broadcast(shared)
        try:
            with self.engine.action():
                yield self._apply(function, broadcast)
        finally:
            broadcast.destroy()

    def _persist(self, rdd: RDD, n_blocks: int, kept: _KeptBroadcast) -> "SparkShards":
        rdd = rdd._reserialize(ONE_BY_ONE)
        # The records are pickles already. Any other level compresses and copies them once more.
        rdd.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        shards = SparkShards(self.engine, rdd, n_blocks, [*self._broadcasts, kept])
        self.engine.free_with(shards, rdd.unpersist)
        with self.engine.action():
            rdd._jrdd.count()
        return shards

    def _view(self, rdd: RDD, *others: "SparkShards") -> "SparkShards":
        viewed = [self, *others]
        broadcasts = [kept for shards in viewed for kept in shards._broadcasts]
        return SparkShards(self.engine, rdd, len(self), broadcasts, viewed)


def _delete_shuffle_files(rdd: RDD) -> None:
    """Remove the last shuffle's files now: Spark would wait for the driver's garbage collector.

    `RDD.cleanShuffleDependencies` would also remove those that kept blocks are recovered from.
    """
    dependency = rdd._jrdd.rdd().dependencies().head()
    while not dependency.getClass().getSimpleName().startswith("Shuffle"):
        dependency = dependency.rdd().dependencies().head()
    cleaner = rdd.context._jsc.sc().cleaner()
    if cleaner.isDefined():
        cleaner.get().doCleanupShuffle(dependency.shuffleId(), False)
