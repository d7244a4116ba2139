import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mvlib.engine import ThreadEngine
from mvlib.engine.blocks import shard_rows
from mvlib.kcca.completion import LEAK, Affinity, Completion, completion_sums
from mvlib.kcca.features import nystroem
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.kernels import Kernel
from mvlib.kcca.landmarks import choose_landmarks
from mvlib.kcca.views import MAIN, Views
from tests.blocks import keys_for
from tests.kcca import reference


def complete(source, X, Y, known, **options):
    shards, _ = shard_rows(
        ThreadEngine(), Views(keys_for(X), {MAIN: X, "Y": np.where(known[:, None], Y, np.nan)})
    )
    affinity = Affinity.fit(shards, source)
    sums = completion_sums(shards, affinity, "Y", lambda values: values)
    return Completion.solve(affinity, sums, **options)(X[~known])


@pytest.mark.parametrize("name", ["linear", "polynomial", "rbf"])
def test_sparse_kernels_equal_the_dense_formulas(name):
    rng = np.random.default_rng(0)
    rows = rng.poisson(np.geomspace(0.01, 2, 40), (60, 40)).astype(float)  # rare and common terms
    kernel = Kernel.fit(name, sparse.csr_array(rows), sparse.csr_array(rows))
    assert_allclose(kernel(sparse.csr_array(rows[:9])), reference.kernel(name, rows[:9], rows))


def test_gram_schmidt_landmarks_span_the_data_with_as_few_as_its_rank():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 30))
    landmarks = choose_landmarks(rows, 20, "pgso", "linear")
    assert len(landmarks) == np.linalg.matrix_rank(landmarks) == 4


def test_low_rank_completion_equals_the_papers_dense_formula():
    X, Y = reference.two_views(90, seed=2)
    known = np.arange(90) % 3 == 0
    completed = complete(nystroem(X, "rbf", 90, "uniform"), X, Y, known, rescale=False, leak=0)
    expected = reference.complete(reference.kernel("rbf", X, X), Y[known], known)
    assert_allclose(completed, expected, atol=1e-7)


def test_completion_on_the_landmark_graph_equals_the_dense_formula_on_that_graph():
    X, Y = reference.two_views(200, seed=3)
    known = np.arange(200) % 5 == 0
    graph = LandmarkGraph.fit(X, 60, "kmeans")
    links = graph(X).toarray().astype(float)
    mean = Y[known].mean(axis=0)
    expected = reference.complete(links / links.sum(axis=0) @ links.T, Y[known] - mean, known, LEAK)
    assert_allclose(complete(graph, X, Y, known, rescale=False), mean + expected, atol=1e-5)


def test_the_graph_keeps_the_spread_that_the_dense_kernel_loses():
    X, Y = reference.two_views(400, seed=4)
    known = np.arange(400) % 5 == 0
    dense = complete(nystroem(X, "rbf", 100, "uniform"), X, Y, known, rescale=False)
    graph = complete(LandmarkGraph.fit(X, 100, "kmeans"), X, Y, known, rescale=True)
    assert dense.var(axis=0).sum() < 0.1 * Y.var(axis=0).sum()
    assert graph.var(axis=0).sum() == pytest.approx(Y.var(axis=0).sum(), rel=0.25)


def test_a_part_of_the_graph_with_no_tagged_page_gets_the_mean():
    X, Y = reference.two_views(400, seed=5)
    X[200:] += 100
    known = np.arange(400) < 100
    graph = LandmarkGraph.fit(np.random.default_rng(0).permutation(X), 100, "kmeans")
    completed = complete(graph, X, Y, known, rescale=True)
    assert_allclose(completed[100:] - Y[known].mean(axis=0), 0, atol=1e-9)
