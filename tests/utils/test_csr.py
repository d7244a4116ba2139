import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mvlib.utils.matrices import STRIP, product


@pytest.mark.parametrize("width", [3, STRIP, 2 * STRIP + 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sparse_product_equals_the_dense_one(width, dtype):
    rng = np.random.default_rng(0)
    left, right = rng.poisson(0.1, (20, 30)).astype(dtype), rng.random((30, width), dtype)
    found = product(sparse.csc_array(left), right)
    assert found.dtype == dtype
    assert_allclose(found, left @ right, rtol=1e-6)
