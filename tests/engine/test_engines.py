import errno
import gc
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from mvlib.engine import ThreadEngine
from mvlib.engine.capacity import check_memory
from mvlib.engine.spark import SparkEngine
from mvlib.errors import MvlibError


class Summary(NamedTuple):
    matrix: np.ndarray
    n_blocks: int
    parities: Counter


def summarise(seed, scale):
    values = np.random.default_rng(seed).lognormal(sigma=8, size=(5, 3)).astype(np.float32)
    return Summary(scale * values, 1, Counter([seed % 2]))


def spread(engine, n_blocks):
    """Blocks 0, 1, 2…, partitioned as the engine sees fit."""
    return engine.distribute([range(n_blocks)]).regroup(enumerate, sum, n_blocks)


def test_map_zip_and_numbering_keep_blocks_in_order(engine):
    blocks = spread(engine, 5)
    pairs = blocks.zip(blocks.map(lambda block, shared: shared(block), lambda n: n * n)).numbered()
    assert pairs.collect(lambda pair: pair) == [(n, (n, n * n)) for n in range(5)]


def test_regroup_gives_each_group_its_pieces_in_source_order(engine):
    words = engine.distribute([["bb", "a"], [], ["dd", "c", "ee"]])
    groups = words.regroup(lambda block: ((len(word), word) for word in block), list, 4)
    assert groups.collect(list) == [[], ["a", "c"], ["bb", "dd", "ee"], []]


def test_a_sum_adds_every_field():
    total = spread(ThreadEngine(), 11).sum(summarise, 2)
    expected = sum(summarise(seed, 2).matrix.astype(float) for seed in range(11))
    np.testing.assert_allclose(total.matrix, expected, rtol=1e-6)
    assert total[1:] == (11, {0: 6, 1: 5})


@pytest.mark.spark
@pytest.mark.parametrize(("n_blocks", "partitions"), [(32, 1), (32, 2), (32, 3), (32, 17), (7, 2)])
def test_a_sum_has_the_same_bits_on_any_partitioning(spark, n_blocks, partitions):
    on_spark = spread(SparkEngine(spark.sparkContext, partitions), n_blocks).sum(summarise, 2)
    on_threads = spread(ThreadEngine(3), n_blocks).sum(summarise, 2)
    assert np.array_equal(on_spark.matrix, on_threads.matrix)
    assert on_spark[1:] == on_threads[1:]


@pytest.mark.spark
def test_a_sum_in_several_rounds_has_the_same_bits(spark, monkeypatch):
    def long(seed):
        return np.random.default_rng(seed).lognormal(sigma=8, size=2**18), [seed]

    monkeypatch.setattr("mvlib.engine.spark.MAX_ADDENDS", 2)
    values, order = spread(SparkEngine(spark.sparkContext, 5), 11).sum(long)
    assert np.array_equal(values, spread(ThreadEngine(), 11).sum(long)[0])
    assert order == list(range(11))


@pytest.mark.spark
def test_a_large_sum_is_added_in_slices_and_joined_again(spark):
    def large(block):
        return np.arange(300_001.0) * block, block, np.full((2, 3), block)

    long, number, short = spread(SparkEngine(spark.sparkContext, 5), 5).sum(large)
    assert np.array_equal(long, 10 * np.arange(300_001.0))
    assert (number, short.tolist()) == (10, [[10] * 3] * 2)


def test_a_message_for_users_survives_the_trip_from_a_task(engine):
    def refuse(block):
        raise MvlibError('"café.csv", line 3:\nnot a row')

    with pytest.raises(MvlibError) as raised:
        engine.distribute([0]).map(refuse)
    assert str(raised.value) == '"café.csv", line 3:\nnot a row'


def test_each_block_gets_one_blas_thread(engine):
    pools = engine.distribute([0]).collect(lambda block: threadpool_info())[0]
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {1}


def fail_once(block, marker):
    if block == 1 and not marker.exists():
        marker.touch()
        os._exit(1)
    return block


@pytest.mark.spark
def test_a_retried_task_counts_once(spark, tmp_path):
    assert spread(SparkEngine(spark.sparkContext), 4).sum(fail_once, tmp_path / "failed") == 6
    assert (tmp_path / "failed").exists()


@pytest.mark.spark
def test_passes_and_failures_leave_no_broadcast_or_shuffle_files(spark):
    context = spark.sparkContext
    blocks = spread(SparkEngine(context, partitions=3), 4)
    store = Path(context.getConf().get("spark.local.dir"))

    def files():
        return {*Path(context._temp_dir).iterdir(), *store.rglob("shuffle_*")}

    before = files()
    kept = context.broadcast(1), context.parallelize([(0, 0)]).partitionBy(2)
    kept[1].count()
    assert {file.name.startswith("shuffle_") for file in files() - before} == {False, True}

    before = files()
    for _ in range(3):
        blocks.sum(lambda block, model: model, np.ones(1000))
    with pytest.raises(Exception, match="ZeroDivisionError"):
        blocks.sum(lambda block, model: 1 / 0, np.ones(1000))
    assert files() <= before


@pytest.mark.spark
def test_dropped_blocks_are_freed_and_lost_ones_can_still_be_recomputed(spark):
    engine = SparkEngine(spark.sparkContext)
    parent = spread(engine, 4).map(lambda block, step: block + step, 10)
    child, parent_rdd = parent.map(lambda block: 2 * block), parent._rdd
    del parent
    gc.collect()
    child._rdd.unpersist(blocking=True)
    assert child.collect(int) == [20, 22, 24, 26]
    assert not parent_rdd.is_cached


@pytest.mark.spark
def test_a_worker_that_keeps_dying_is_explained_in_one_line(spark):
    with pytest.raises(MvlibError, match=r"^Spark failed with .*more memory.*log\.$"):
        spread(SparkEngine(spark.sparkContext), 1).sum(lambda block: os._exit(1))


@pytest.mark.spark
def test_a_sum_that_would_crowd_the_heap_arrives_in_small_slices(spark, monkeypatch):
    engine, arrived, size = SparkEngine(spark.sparkContext), [], 2**20
    engine.heap = 8 * 8 * size
    check_memory(engine, 8 * size, "Numbers", str)
    monkeypatch.setattr("mvlib.engine.spark.join", arrived.extend)
    spread(engine, 2).sum(lambda block: np.full(size, block + 1.0))
    assert [part.sum() for part in arrived] == [3 * size / 4] * 4


@pytest.mark.spark
def test_blocks_line_up_after_executors_have_come_or_gone(spark):
    before, after = (spread(SparkEngine(spark.sparkContext, n), 7) for n in (2, 5))
    for first, second in (before, after), (after, before):
        assert first.zip(second).collect(tuple) == [(n, n) for n in range(7)]


@pytest.mark.spark
def test_a_full_scratch_disk_is_named(spark):
    def fill(block):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    scratch = spark.sparkContext.getConf().get("spark.local.dir")
    with pytest.raises(MvlibError, match=f"Spark cannot write to {scratch}: No space"):
        spread(SparkEngine(spark.sparkContext), 1).sum(fill)
