import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import digamma

from mvlib.engine.keys import hash_integers
from mvlib.mpca import estep, kernels, mstep
from mvlib.mpca.estep import ALL_ITEMS, e_step, infer
from mvlib.mpca.items import Items
from mvlib.mpca.kernels import Sweeps
from mvlib.mpca.model import TopicModel
from tests.mpca import reference


def block_of(counts, *labels):
    return Items(hash_integers(np.arange(counts.shape[0])), counts, *labels)


def model_of(topics, alpha, **options):
    omega = np.ascontiguousarray(np.maximum(topics.T, 1e-15), np.float32)
    return TopicModel(omega, np.full(len(topics), alpha, np.float32), **options)


@pytest.mark.parametrize(("wide", "narrow"), [(0, 1), (4, 1), (2, 6)])
def test_the_e_step_equals_a_literal_theorem_1(wide, narrow):
    counts, _, _ = reference.planted(n_items=30)
    topics = np.random.default_rng(1).dirichlet(np.full(100, 5), 7)  # dense: no facet drops out
    model = model_of(topics, 1.0, sweeps=Sweeps(wide, narrow))
    by_term, by_item = reference.expected_counts(
        counts.toarray(), topics, model.alpha, wide + narrow
    )
    summary, expected = e_step(block_of(counts), model, ALL_ITEMS)
    assert_allclose(expected, by_term, rtol=2e-4)
    assert_allclose(infer(counts, model).toarray(), by_item / 80, rtol=2e-4)
    assert summary.log_likelihood == pytest.approx((counts * np.log(by_item / 80 @ topics)).sum())
    assert summary.facets_per_item == pytest.approx(reference.effective_facets(by_item / 80), 1e-4)


def test_dropping_negligible_facets_barely_changes_theorem_1():
    counts, topics, _ = reference.planted(n_items=50, n_topics=20)
    model = model_of(topics, 0.1)
    _, by_item = reference.expected_counts(counts.toarray(), model.omega.T, model.alpha, 14)
    memberships = infer(counts, model)
    assert memberships.nnz < 0.6 * 50 * 20
    assert np.abs(memberships.toarray() - by_item / 80).sum(axis=1).mean() < 0.005


def test_the_m_step_equals_theorem_1():
    expected = np.random.default_rng(0).random((30, 4), np.float32)
    f = np.random.default_rng(1).dirichlet(np.ones(30))
    literal = 2 * f[:, None] + expected
    assert_allclose(mstep.estimate(expected, 2 * f), literal / literal.sum(axis=0), rtol=1e-6)


def test_exp_digamma_is_accurate_and_never_zero():
    x = np.geomspace(0.05, 1e12, 300, dtype=np.float32)
    assert_allclose(list(map(kernels.exp_digamma, x)), np.exp(digamma(x.astype(float))), rtol=2e-4)
    assert kernels.exp_digamma(np.float32(1e-6)) > 1e-12


def test_batch_em_with_converged_e_steps_never_lowers_its_bound():
    counts, _, _ = reference.planted(n_items=25, n_topics=3, n_terms=30, mixing=1)
    counts = counts[:, np.unique(counts.indices)]
    f = counts.sum(axis=0) / counts.sum()
    omega, bounds = mstep.random_start(f, 3, seed=0), []
    for _ in range(15):
        model = model_of(omega.T, 1.0, sweeps=Sweeps(200, 1))
        bounds.append(reference.bound(counts.toarray(), omega.T.astype(float), np.ones(3)))
        omega = mstep.estimate(e_step(block_of(counts), model, ALL_ITEMS)[1], 2 * f)
    assert np.diff(bounds).min() > 0
    assert bounds[-1] > bounds[0] + 100


@pytest.mark.parametrize("weight", [0.01, 0.2, 1.0])
def test_the_entropic_update_has_the_papers_fixed_points(weight):
    n = np.array([50.0, 30, 15, 5])
    m = (n / n.sum()).astype(np.float32)
    for _ in range(200):
        kernels.entropic_update(4, (n / n.sum()).astype(np.float32), weight, m)
    assert m.sum() == pytest.approx(1)
    # The paper's λ is ours times the item's length.
    assert_allclose(reference.entropic_update(n, m, weight * n.sum()), m, rtol=1e-4)


@pytest.mark.parametrize("weight", [0.1, 1.0, 100.0])
def test_the_entropic_update_never_lowers_its_objective(weight):
    generator = np.random.default_rng(0)
    for _ in range(100):
        share, m = (generator.dirichlet(np.full(8, 0.5), 2) + 1e-6).astype(np.float32)
        before = (share + weight * m) @ np.log(m)
        kernels.entropic_update(8, share, weight, m)
        assert m.sum() == pytest.approx(1, abs=1e-4)
        assert (share + weight * m) @ np.log(m) > before - 1e-3


def test_a_stronger_prior_lowers_entropy():
    counts, topics, _ = reference.planted(n_topics=10, mixing=1)
    found = [
        reference.effective_facets(infer(counts, model_of(topics, 0.1).with_weight(w)).toarray())
        for w in (0, 0.1, 0.3, 1, 3, 100)
    ]
    assert found == sorted(found, reverse=True)
    assert found[0] > 5
    assert found[-1] < 1.1


@pytest.mark.parametrize("weight", [0, 0.2, 100])
@pytest.mark.parametrize("n_facets", [1, 5, 1500])
def test_items_of_any_length_get_proportions_that_sum_to_1(weight, n_facets):
    topics = np.random.default_rng(0).dirichlet(np.full(40, 0.05), n_facets)
    topics[:, 0] = 0  # a term that no facet has
    rows = [np.eye(40)[0], np.eye(40)[1], 2 * np.eye(40)[2], np.eye(40)[:3].sum(axis=0)]
    rows += [np.full(40, 1e10 / 40), 1e10 * np.eye(40)[0], np.geomspace(1, 1e8, 40)]
    counts = sparse.csr_array(np.array(rows, np.float32))
    model = model_of(topics, 1 / n_facets, entropic_weight=weight)
    memberships = infer(counts, model)
    summary, expected = e_step(block_of(counts), model, ALL_ITEMS)
    assert (memberships.data > 0).all()
    assert_allclose(memberships.sum(axis=1), 1, rtol=1e-12)
    assert np.isfinite(summary.perplexity)
    assert_allclose(expected.sum(axis=1), counts.sum(axis=0), rtol=1e-3)


def test_an_item_with_labels_uses_no_other_facet_and_one_without_is_left_out():
    counts, topics, _ = reference.planted(n_items=2)
    labels = sparse.csr_array(np.array([[0, 1, 0, 1, 0], [0, 0, 0, 0, 0]], np.float32))
    _, expected = e_step(block_of(counts, labels), model_of(topics, 0.1), ALL_ITEMS)
    assert not expected[:, [0, 2, 4]].any()
    assert_allclose(expected.sum(axis=1), counts.toarray()[0], rtol=1e-5)


def test_facets_that_tie_on_the_shortlists_threshold_stay_in():
    # The search tries a share of 0.01, and these shares are its float32, which is a little less.
    counts = sparse.csr_array(np.array([[1000, 0]], np.float32))
    labels = sparse.csr_array(np.ones((1, 100), np.float32))
    model = model_of(np.full((100, 2), 0.5), 0.1, sweeps=Sweeps(shortlist=16))
    _, expected = e_step(block_of(counts, labels), model, ALL_ITEMS)
    assert_allclose(expected[0], 10, rtol=1e-4)


def test_memberships_do_not_depend_on_how_many_items_a_call_takes(monkeypatch):
    counts, topics, _ = reference.planted(n_items=40, length=np.arange(40) % 4)
    model = model_of(topics, 0.1, entropic_weight=0.2)
    at_once = infer(counts, model).toarray()
    monkeypatch.setattr(estep, "MAX_WEIGHTS_PER_CALL", 12)
    assert_array_equal(infer(counts, model).toarray(), at_once)
    assert_allclose(at_once.sum(axis=1), np.arange(40) % 4 > 0)


def test_an_answer_has_the_same_bits_alone_and_in_a_tile(monkeypatch):
    counts, topics, _ = reference.planted(n_items=120, n_topics=20, length=np.arange(120) * 3)
    model = model_of(topics, 0.1, entropic_weight=0.2)
    monkeypatch.setattr(estep, "MIN_TILED_DENSITY", 1)
    alone = sparse.vstack([infer(counts[[row]], model) for row in range(120)])
    monkeypatch.setattr(estep, "MIN_TILED_DENSITY", 0)
    monkeypatch.setattr(estep, "STRIP_FLOATS", 7 * 20)
    assert_array_equal(infer(counts, model).toarray(), alone.toarray())
