import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from mvlib import MPCA, MvlibError
from tests.mpca import reference


@pytest.fixture(scope="module")
def counts():
    return reference.planted(n_items=600, n_topics=10, mixing=1)[0]


@pytest.fixture(scope="module")
def fitted(counts):
    return MPCA(10).fit(counts)


# No check is exempt. scikit-learn itself skips the array API one, unless SCIPY_ARRAY_API is set.
@parametrize_with_checks([MPCA(3, max_iter=3)])
def test_mpca_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("updates", ["accelerated", "batch"])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_planted_topics_come_back(updates, seed):
    counts, topics, _ = reference.planted(n_items=1000, seed=seed)
    model = MPCA(5, facets_per_item=None, updates=updates, random_state=seed).fit(counts)
    assert model.converged_
    assert reference.distances(model.components_, topics).max() < 0.08
    assert_allclose(model.components_.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("wanted", [1.0, 1.5, 3.0])
def test_transform_gives_the_facets_per_item_that_were_asked_for(counts, wanted):
    model = MPCA(10, facets_per_item=wanted)
    found = reference.effective_facets(model.fit_transform(counts))
    assert found == pytest.approx(wanted, rel=0.02)
    assert model.facets_per_item_ == pytest.approx(found)


def test_facets_per_item_is_a_ceiling(counts):
    model = MPCA(10, facets_per_item=9.9).fit(counts)
    assert model.entropic_weight_ == 0
    assert_array_equal(model.components_, MPCA(10, facets_per_item=None).fit(counts).components_)


def test_an_entropic_weight_is_used_as_given(counts):
    weak, strong = (MPCA(10, entropic_weight=weight).fit(counts) for weight in (0.02, 0.7))
    assert (weak.entropic_weight_, strong.entropic_weight_) == (0.02, 0.7)
    assert strong.facets_per_item_ < 3 < weak.facets_per_item_


def test_the_reported_measures_follow_from_transform_and_the_components(counts, fitted):
    proportions = fitted.transform(counts)
    log_likelihood = (counts * np.log(proportions @ fitted.components_)).sum()
    assert fitted.perplexity_ == pytest.approx(np.exp(-log_likelihood / counts.sum()), 1e-5)
    overall = reference.effective_facets(proportions.mean(axis=0, keepdims=True))
    assert fitted.effective_components_ == pytest.approx(overall)


def test_a_row_gets_one_answer_alone_in_a_batch_reordered_and_reloaded(counts, fitted, tmp_path):
    together = fitted.transform(counts)
    fitted.save(tmp_path / "model.npz")
    loaded = MPCA.load(tmp_path / "model.npz")
    assert_array_equal(fitted.transform(counts[[7]]), together[[7]])
    assert_array_equal(fitted.transform(counts[::-1]), together[::-1])
    assert_array_equal(loaded.transform(counts), together)
    assert (loaded.get_params(), loaded.trace_) == (fitted.get_params(), fitted.trace_)


def test_an_npz_file_that_is_no_model_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", counts=np.ones(3))
    with pytest.raises(MvlibError, match="no saved model"):
        MPCA.load(tmp_path / "other.npz")


def test_the_model_does_not_depend_on_the_order_of_rows_or_on_threads(counts, fitted):
    shuffled = counts[np.random.default_rng(0).permutation(600)]
    assert fitted.trace_[0].m_steps > 1
    assert_array_equal(MPCA(10, n_jobs=1).fit(shuffled).components_, fitted.components_)


def test_held_out_perplexity_prefers_the_planted_k_at_any_test_size():
    counts, _, _ = reference.planted(n_items=2400)
    one, five = (MPCA(k).fit(counts[:400]) for k in (1, 5))
    assert five.perplexity(counts[400:]) < 0.7 * one.perplexity(counts[400:])
    assert five.perplexity(counts[400:900]) == pytest.approx(five.perplexity(counts[400:]), 0.04)
    # With one facet, the answer is that of the training frequencies.
    f = counts[:400].sum(axis=0) / counts[:400].sum() + 1e-6
    unigram = np.exp(-(counts[400:] @ np.log(f)).sum() / counts[400:].sum())
    assert one.perplexity(counts[400:]) == pytest.approx(unigram, 0.02)


def test_many_more_facets_than_items_stay_finite_and_the_dead_are_listed():
    counts = reference.planted(n_items=12, length=np.geomspace(1, 1e8, 12).astype(int))[0]
    model = MPCA(1500, alpha=1 / 1500).fit(counts)
    proportions = model.transform(counts)
    assert_allclose(model.components_.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(proportions.sum(axis=1), 1)
    assert_array_equal(model.dead_facets_, np.flatnonzero(proportions.max(axis=0) < 0.01))


def test_an_empty_row_has_no_memberships_and_even_proportions(fitted):
    stored_zero = sparse.csr_array(([0.0], [3], [0, 1]), shape=(1, 100))
    assert fitted.memberships(stored_zero).nnz == 0
    assert_allclose(fitted.transform(stored_zero), 0.1)


def test_supervised_facets_are_the_topics_of_their_labels():
    generator = np.random.default_rng(0)
    topics = generator.dirichlet(np.full(100, 0.08), 4)
    marks = np.eye(4)[generator.integers(4, size=(400, 2))].max(axis=1)
    counts = generator.multinomial(100, marks / marks.sum(axis=1, keepdims=True) @ topics)
    names = [["abcd"[k] for k in np.flatnonzero(row)] for row in marks]
    model = MPCA(supervised=True).fit(counts, names)
    assert model.classes_.tolist() == list("abcd")
    assert np.abs(model.components_ - topics).sum(axis=1).max() < 0.12
    assert marks[np.arange(400), model.transform(counts).argmax(axis=1)].all()
    assert_array_equal(MPCA(supervised=True).fit(counts, marks).components_, model.components_)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 0}, "n_components should be greater than or equal to 1"),
        ({"facets_per_item": 0.5}, "facets_per_item should be"),
        ({"supervised": True}, "needs y"),
        ({"n_components": 10**10}, r"4,000\.0 GB.*Lower n_components to"),
    ],
)
def test_bad_parameters_are_refused_with_the_way_out(counts, parameters, message):
    with pytest.raises(MvlibError, match=message):
        MPCA(**parameters).fit(counts)


def test_a_matrix_of_zeros_is_refused():
    with pytest.raises(MvlibError, match="no item has any counts"):
        MPCA(2).fit(np.zeros((5, 4)))


def test_a_few_huge_items_do_not_starve_the_topics_of_the_rest():
    counts, topics, _ = reference.planted(n_items=500, n_topics=10, length=2000, mixing=0.05)
    counts = sparse.diags_array(1 + 1e5 * (np.arange(500) < 3)) @ counts
    levelled, plain = (
        MPCA(20, updates=updates).fit(counts) for updates in ("accelerated", "batch")
    )
    errors = [reference.distances(model.components_, topics).mean() for model in (levelled, plain)]
    assert errors[0] < errors[1]


@pytest.mark.parametrize(
    "y",
    [
        np.array([["a"], ["b"], [""]] * 4),
        pd.Series(["a", "b", np.nan] * 4),
        pd.DataFrame({"label": ["a", "b", None] * 4}),
        [{"a"}, {"b"}, set()] * 4,
        pd.get_dummies(pd.Series(["a", "b", None] * 4)),
    ],
)
def test_labels_may_come_in_any_usual_form(y):
    counts = np.tile(9 * np.eye(3), (4, 1))
    model = MPCA(supervised=True).fit(counts, y)
    assert model.classes_.tolist() == ["a", "b"]
    assert model.transform(counts[:2]).argmax(axis=1).tolist() == [0, 1]
    assert model.perplexity_ < 100  # the third term is in no labelled row
    assert not hasattr(model.set_params(supervised=False).fit(counts), "classes_")
