import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mvlib import MPCA
from mvlib.mpca import measures
from mvlib.mpca.items import Items, thin
from tests.blocks import sharded
from tests.mpca import reference


def test_coherence_is_the_mean_npmi_of_the_top_terms():
    counts, topics, _ = reference.planted(length=20)
    top = measures.top_terms(topics.T, 4)
    assert top.tolist() == np.argsort(-topics)[:, :4].tolist()
    holds = counts.toarray() > 0

    def npmi(a, b):
        both = (holds[:, a] & holds[:, b]).mean()
        return np.log(both / holds[:, a].mean() / holds[:, b].mean()) / -np.log(both)

    wanted = [np.mean([npmi(*pair) for pair in itertools.combinations(row, 2)]) for row in top]
    assert_allclose(measures.coherence(sharded(Items, counts), top), wanted)


def test_terms_that_never_meet_have_a_coherence_of_minus_1():
    items = sharded(Items, sparse.csr_array(np.eye(4)))
    assert measures.coherence(items, np.array([[0, 1, 2]])) == -1


def test_a_duplicate_facet_halves_its_exclusivity_and_points_to_the_larger_one():
    omega = np.array([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5], [0.51, 0.49, 0, 0]]).T
    assert_allclose(measures.exclusivity(omega, measures.top_terms(omega, 2)), [0.5, 1, 0.5], 0.01)
    assert measures.duplicates(omega, sizes=np.array([1, 2, 3])).tolist() == [2, -1, -1]


def test_duplicates_are_found_among_more_facets_than_one_chunk_holds():
    n = measures.FACETS_PER_CHUNK
    omega, sizes = np.eye(n)[:, [*range(n), 0, 1]], np.array([2] * n + [3, 1])
    assert measures.duplicates(omega, sizes).tolist() == [n, *[-1] * n, 1]


def test_thinning_draws_tokens_without_replacement():
    counts = sparse.csr_array(np.array([[1] * 4000 + [1e10]], np.float32))
    kept = thin(Items(np.ones(1, np.uint64), counts), 0.25, seed=0).toarray()[0]
    assert set(kept[:-1]) == {0, 1}
    assert kept[:-1].mean() == pytest.approx(0.25, abs=0.02)
    assert kept[-1] == pytest.approx(2.5e9, 1e-3)


def test_terms_that_training_never_saw_do_not_change_held_out_perplexity():
    counts, _, _ = reference.planted()
    unseen = np.ones((counts.shape[0], 5))
    plain, wider = (sparse.hstack([counts, n * unseen], format="csr") for n in (0, 3))
    model = MPCA(5, max_iter=4).fit(plain)
    assert model.perplexity(wider) == pytest.approx(model.perplexity(plain), rel=0.02)
