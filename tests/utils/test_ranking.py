import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvlib.utils.ranking import largest


@pytest.mark.parametrize("count", [0, 1, 7, 40, 50])
def test_the_largest_entries_are_the_first_of_a_stable_sort(count):
    matrix = np.random.default_rng(0).integers(-5, 15, (30, 40)).astype(np.float32) / 5
    columns, values = largest(matrix, count)
    assert_array_equal(columns, np.argsort(-matrix, kind="stable")[:, :count])
    assert_array_equal(values, np.take_along_axis(matrix, columns, 1))
