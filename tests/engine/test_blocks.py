import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from mvlib.clustering.positions import Points
from mvlib.engine import ThreadEngine
from mvlib.engine.blocks import sample_rows, shard_rows, stack_rows
from mvlib.engine.keys import LARGE_BLOCK_BYTES, count_blocks, draw, group_rows, hash_strings
from mvlib.utils.ranking import TopK
from tests.blocks import keys_for

KEYS = hash_strings(pa.array([f"https://example.org/{number}" for number in range(20_000)]))


def test_a_key_depends_on_the_id_alone():
    ids = pa.chunked_array([["x", "https://example.org/7"], ["https://example.org/3"]])
    assert hash_strings(ids[1:]).tolist() == KEYS[[7, 3]].tolist()


def test_draws_are_uniform_and_independent_of_blocks_seeds_and_other_draws():
    for _, rows in group_rows(KEYS, 4):
        assert stats.kstest(draw(KEYS[rows], 0, "a"), "uniform").pvalue > 0.001
    draws = [draw(KEYS, 0, "a"), draw(KEYS, 1, "a"), draw(KEYS, 0, "b")]
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(3), atol=0.03)


@pytest.mark.parametrize("n_bytes", [0, 10**6, 10**9, 10**11, 10**13])
def test_blocks_are_a_power_of_two_of_bounded_size(n_bytes):
    assert count_blocks(n_bytes).bit_count() == 1
    assert n_bytes / count_blocks(n_bytes) <= LARGE_BLOCK_BYTES


def test_sharded_rows_can_be_put_back_in_order():
    matrix = np.arange(600_000.0).reshape(-1, 3)
    shards, places = shard_rows(ThreadEngine(), Points(keys_for(matrix), matrix))
    assert len(shards) > 2
    assert np.array_equal(stack_rows(shards.collect(lambda rows: rows))[places].points, matrix)


@pytest.mark.parametrize("size", [1, 500, 30_000])
def test_a_sample_is_the_rows_with_the_lowest_draws(size):
    shards, _ = shard_rows(ThreadEngine(), Points(KEYS, np.arange(len(KEYS))))
    sample = sample_rows(shards, len(KEYS), size, seed=3, purpose="test")
    assert np.array_equal(sample.points, np.argsort(draw(KEYS, 3, "test"))[:size])


def test_the_top_rows_of_parts_add_up_to_those_of_the_whole():
    rows = pa.table({"group": [2, 0, 0, 0, 2], "score": [1, 5, 7, 5, 0], "id": list("edcba")})
    groups = (TopK(rows[:2], 2) + TopK(rows[2:], 2)).by_group(3)
    assert [[row["id"] for row in group] for group in groups] == [["c", "b"], [], ["e", "a"]]
