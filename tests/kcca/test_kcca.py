import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mvlib import KCCA, MvlibError
from tests.kcca import reference

KERNELS = ["linear", "polynomial", "rbf"]


def assert_equal_up_to_sign(actual, expected, atol):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=atol)


@parametrize_with_checks([KCCA(2)])
def test_kcca_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("ridge", [1e-4, 0.3])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_with_every_row_a_landmark_it_equals_the_exact_solver(kernel, ridge, layout):
    X, Y = reference.two_views(80, seed=0, offset=3)
    X[:5], Y[:5] = X[5:10], Y[5:10]
    new, _ = reference.two_views(200, seed=1, offset=4)
    correlations, projections = reference.kcca(kernel, X, Y, ridge, 3, new)

    model = KCCA(3, kernel=kernel, regularization=ridge).fit(layout(X), layout(Y))
    assert_allclose(model.correlations_, correlations, atol=1e-6)
    assert_equal_up_to_sign(model.transform(layout(new)), projections, atol=1e-4)
    assert_allclose(model.transform(layout(new[:1])), model.transform(layout(new))[:1], atol=1e-8)


@pytest.mark.parametrize("landmarks", ["uniform", "kmeans", "pgso"])
def test_a_few_landmarks_come_close_to_the_exact_solver(landmarks):
    X, Y = reference.two_views(500, seed=2, offset=1000)
    correlations, projections = reference.kcca("rbf", X, Y, 0.01, 3, X)
    model = KCCA(3, n_landmarks=100, landmarks=landmarks).fit(X, Y)
    assert_allclose(model.correlations_, correlations, atol=0.005)
    assert np.all(np.abs((model.transform(X) * projections).mean(axis=0)) > 0.995)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("ridge", "tolerance"), [(0.001, 1e-7), (0.01, 1e-3)])  # float64, float32
def test_sparse_tags_give_what_their_dense_form_does(kernel, gaps, ridge, tolerance):
    rng = np.random.default_rng(0)
    tags = rng.integers(300, size=1500)
    X = rng.normal(size=(300, 6))[tags] + 0.3 * rng.normal(size=(1500, 6))
    Y = np.eye(300)[tags] * rng.integers(1, 4, (1500, 1))
    mask = rng.random(1500) < (0.7 if gaps else 1)
    fits = [
        KCCA(3, kernel=kernel, n_landmarks=200, regularization=ridge).fit(X, y, mask)
        for y in (Y, sparse.csr_array(Y))
    ]
    assert fits[1].model_.cca.featuriser.sides["Y1"].features.is_split
    assert_allclose(fits[1].correlations_, fits[0].correlations_, atol=tolerance)
    dense_side, sparse_side = (fit.transform(X, sparse.csr_array(Y))[1] for fit in fits)
    assert np.all(np.abs(np.corrcoef(sparse_side.T, dense_side.T).diagonal(3)) > 1 - tolerance)


def test_unregularised_linear_cca_is_exact_on_badly_scaled_columns():
    X, Y = reference.two_views(50, seed=3)
    X, Y = X * [1e-4, 1, 1e5, 30] + 1e3, Y * [1e4, 1e-3, 1]
    model = KCCA(3, kernel="linear", regularization=0).fit(X, Y)
    assert_allclose(model.correlations_, reference.linear_correlations(X, Y), atol=1e-8)


@pytest.mark.parametrize("kernel", [*KERNELS, "graph"])
def test_held_out_correlation_is_high_for_true_pairs_and_near_zero_for_shuffled_ones(kernel):
    X, Y = reference.two_views(2400, seed=4)
    seen = np.arange(800) % 2 == 0
    model = KCCA(2, kernel=kernel, n_landmarks=100)
    assert model.fit(X[:800], Y[:800], mask=seen).correlate(X[800:], Y[800:])[0] > 0.75
    Y = np.random.default_rng(0).permutation(Y)
    assert np.abs(model.fit(X[:800], Y[:800], mask=seen).correlate(X[800:], Y[800:])).max() < 0.1


def test_a_mask_nan_rows_and_empty_sparse_rows_all_mean_missing():
    X, Y = reference.two_views(200, seed=5)
    known = np.arange(200) % 3 == 0
    masked = KCCA(2).fit(X, Y, mask=known).transform(X)
    for gaps in (np.where(known[:, None], Y, np.nan), sparse.csr_array(Y * known[:, None])):
        assert_allclose(KCCA(2).fit(X, gaps).transform(X), masked, atol=1e-4)


def test_without_completion_it_is_the_fit_to_the_paired_rows_whatever_their_mean():
    X, Y = reference.two_views(200, seed=6)
    known = X[:, 0] > 0.5
    model = KCCA(3, kernel="linear", regularization=0, completion="none").fit(X, Y, mask=known)
    assert_allclose(model.correlations_, reference.linear_correlations(X[known], Y[known]))
    assert_allclose(model.transform(X[known]).mean(axis=0), 0, atol=1e-9)
    assert np.isnan(model.transform(X, Y, mask=known)[1][~known]).all()


def test_each_partial_view_contributes_the_direction_that_it_alone_knows():
    rng = np.random.default_rng(7)
    X = rng.normal(size=(900, 4))
    views = [X[:, [column]] + 0.1 * rng.normal(size=(900, 1)) for column in (0, 1)]
    masks = [np.arange(900) % 3 == remainder for remainder in (0, 1)]
    projections = KCCA(2, kernel="linear").fit(X, views, mask=masks).transform(X)
    assert reference.linear_correlations(projections, X[:, :2]).min() > 0.98


@pytest.mark.parametrize("kernel", [*KERNELS, "graph"])
@pytest.mark.parametrize("landmarks", ["uniform", "kmeans", "pgso"])
@pytest.mark.parametrize("n_tagged", [1, 3, 40])
def test_repeated_rows_zero_rows_and_short_rank_give_finite_results(kernel, landmarks, n_tagged):
    rng = np.random.default_rng(8)
    X = sparse.csr_array(np.tile(rng.poisson(0.3, (8, 30)) * (np.arange(8) > 1)[:, None], (5, 1)))
    tag = (np.arange(40) < n_tagged) * (1 + np.arange(40) % 2)
    Y = sparse.csr_array(np.column_stack([tag, tag]))  # two tags that always come together
    model = KCCA(10, kernel=kernel, landmarks=landmarks, regularization=0).fit(X, Y)
    projections = model.transform(X)
    assert projections.shape == (40, 10)
    assert np.isfinite(projections).all()
    assert np.all(np.abs(model.correlations_) <= 1)
    assert_allclose(projections[:8], projections[8:16], atol=1e-6)


@pytest.mark.parametrize("kernel", [*KERNELS, "graph"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_new_rows_may_be_stored_otherwise_than_the_training_rows(kernel, layout):
    X, Y = reference.two_views(100, seed=0)
    model = KCCA(2, kernel=kernel).fit(X=layout(X), Y=Y)
    assert_allclose(model.transform(X), model.transform(sparse.csr_array(X)), atol=1e-4)


def test_it_clones_saves_and_sits_in_a_pipeline(tmp_path):
    X, Y = reference.two_views(300, seed=9)
    pipeline = make_pipeline(StandardScaler(), clone(KCCA(2, n_landmarks=50, n_jobs=1)))
    projections = pipeline.fit_transform(X, np.where(X[:, :1] > 0, Y, np.nan))
    pipeline[-1].save(tmp_path / "kcca.npz")
    loaded = KCCA.load(tmp_path / "kcca.npz")
    assert f"{loaded.correlations_[0]:.3g}" in loaded._repr_html_()
    assert loaded.get_params() == pipeline[-1].get_params()
    assert np.array_equal(loaded.transform(pipeline[0].transform(X)), projections)


@pytest.mark.parametrize(
    ("settings", "Y", "message"),
    [
        ({"kernel": "cosine"}, np.ones((5, 1)), "kernel should be 'graph', .* not 'cosine'"),
        ({"regularization": -1}, np.ones((5, 1)), "regularization should be greater"),
        ({}, np.ones((4, 1)), "Y has 4 rows, and X has 5"),
        ({}, sparse.csr_array((5, 2)), "view Y1 is missing from every row"),
        ({}, np.array([[1, np.nan]] * 5), "NaN or infinity"),
    ],
)
def test_bad_input_is_refused_with_its_cause(settings, Y, message):
    with pytest.raises(MvlibError, match=message):
        KCCA(**settings).fit(np.eye(5), Y)


def test_more_landmarks_than_memory_holds_are_refused_before_the_work():
    X = np.random.default_rng(0).normal(size=(400_000, 1))
    with pytest.raises(MvlibError, match=r"400,000 landmarks .* GB"):
        KCCA(n_landmarks=400_000).fit(X, X)
