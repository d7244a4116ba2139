"""The classifier, the refinement, the count of subjects and the choice of names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.naive_bayes import MultinomialNB

from mvlib import Clusterer, Taxonomy
from mvlib.clustering.names import CoveringNames
from mvlib.clustering.partitions import SMOOTHING, Classifier, Trust
from mvlib.clustering.positions import Points, Positions
from mvlib.clustering.refinement import FROM_WORDS, INFORMED, refine
from mvlib.clustering.subjects import MIN_SPREAD, count_subjects, walk_for, without_leftovers
from mvlib.engine.keys import hash_integers
from mvlib.utils.matrices import one_hot, unit_rows
from mvlib.utils.regression import ridge
from tests.clustering.planted import planted_pages


def sample_of(subjects, points, seed=0, on_topic=0.5):
    """Positions whose words are their subject's ten with the chance `on_topic`."""
    rng, n_words = np.random.default_rng(seed), 10 * subjects.max() + 10
    own = 10 * subjects[:, None] + rng.integers(10, size=(len(subjects), 20))
    words = np.where(rng.random(own.shape) < on_topic, own, rng.integers(n_words, size=own.shape))
    counts = one_hot(words, n_words).astype(np.float32)
    keys = hash_integers(np.arange(len(subjects)))
    return Positions(keys, points.astype(np.float32), np.ones(len(keys), bool), None, counts)


def around_axes(subjects, noise, seed=0):
    axes = np.eye(subjects.max() + 1)[subjects]
    return unit_rows(axes + noise * np.random.default_rng(seed).normal(size=axes.shape))


@pytest.mark.parametrize("n_targets", [1, 70])
def test_ridge_is_scikit_learns(n_targets):
    rng = np.random.default_rng(n_targets)
    rows = unit_rows(sparse.random_array((80, 30), density=0.2, rng=rng, format="csr"))
    targets = rng.normal(size=(80, n_targets))
    expected = Ridge(fit_intercept=False).fit(rows.toarray(), targets).coef_.T
    assert_allclose(ridge(rows, targets, 40), expected.reshape(30, -1), atol=1e-8)


@pytest.mark.parametrize("weight", [0, 3])
def test_the_classifier_is_naive_bayes_times_a_gaussian(weight):
    subjects = np.random.default_rng(0).integers(4, size=200)
    sample = sample_of(subjects, around_axes(subjects, 0.5))
    found = Classifier.fit(sample, one_hot(subjects, 4), Trust(weight, np.inf)).scores(sample)

    bayes = MultinomialNB(alpha=SMOOTHING).fit(sample.counts, subjects)
    centres = [sample.points[subjects == subject].mean(axis=0) for subject in range(4)]
    expected = bayes.predict_joint_log_proba(sample.counts)
    expected -= weight * cdist(sample.points, centres, "sqeuclidean")
    assert_allclose(found - found[:, :1], expected - expected[:, :1], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_words_mend_what_positions_blur(seed):
    subjects = np.arange(600) % 5
    sample = sample_of(subjects, around_axes(subjects, 0.6, seed), seed)
    blurred = sample.points.argmax(axis=1)
    assert nmi(subjects, blurred) < 0.5
    assert nmi(subjects, refine(sample, blurred, FROM_WORDS, seed, True)(sample).cluster) > 0.97


def test_words_that_say_nothing_of_the_clusters_are_left_out():
    subjects = np.arange(400) % 4
    sample = sample_of(np.arange(400) // 100, around_axes(subjects, 0.1))
    assert refine(sample, subjects, INFORMED, 0, True) is None


def test_words_do_not_move_a_page_whose_vector_is_clear():
    subjects = np.arange(400) % 4
    by_words = np.where(np.arange(400) < 8, (subjects + 1) % 4, subjects)
    sample = sample_of(by_words, around_axes(subjects, 0.05), on_topic=1)
    assert nmi(subjects, refine(sample, subjects, INFORMED, 0, True)(sample).cluster) == 1


@pytest.mark.parametrize("k", [5, 9, 30])
def test_more_clusters_than_subjects_all_keep_pages(k):
    model = Clusterer(k).fit(pages := planted_pages(tagged=0, on_topic=0.7))
    assert len(np.unique(model.labels_)) == k
    assert np.array_equal(model.predict(pages), model.labels_)


@pytest.mark.parametrize("seed", range(3))
def test_no_cluster_is_lost_among_many_small_ones(seed):
    subjects = np.arange(200) % 25
    sample = sample_of(subjects, around_axes(subjects, 0.1, seed), seed, on_topic=0.9)
    start = np.where(np.arange(200) < 10, 25 + np.arange(200), subjects)  # ten lone pages
    assert len(refine(sample, start, FROM_WORDS, seed, True).centres) == 35


def test_vectors_that_span_languages_are_not_split_by_them():
    subjects, is_german = np.arange(400) % 4, np.arange(400) % 7 == 0
    rows = np.arange(400) // 4 * 8 + subjects + 4 * is_german  # each language has its own words
    texts = planted_pages(800, 8, on_topic=1).text[rows]
    pages = pd.DataFrame({"text": texts.tolist(), "language": np.where(is_german, "de", "en")})
    pages["vector"] = list(around_axes(subjects, 0.05))
    assert nmi(subjects, Clusterer(vectors="vector").fit_predict(pages)) == 1


@pytest.mark.parametrize("sizes", [[50] * 2, [40] * 7, [30] * 45, [2000, 30, 30, 30]], ids=len)
def test_subjects_are_counted_whatever_their_number_and_sizes(sizes):
    subjects = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = around_axes(subjects, 0.3 / len(sizes) ** 0.5).astype(np.float32)
    assert count_subjects(Points(hash_integers(np.arange(len(points))), points), 0) == len(sizes)


def test_the_walk_is_shortened_only_for_many_clusters():
    points = unit_rows(np.random.default_rng(0).normal(size=(2000, 40)) * 0.85 ** np.arange(40))
    sample = Points(np.arange(2000), points.astype(np.float32))
    assert walk_for(sample, 5) is sample
    spreads = walk_for(sample, 35).points.std(axis=0)
    assert spreads[33] / spreads[0] == pytest.approx(MIN_SPREAD, rel=0.3)


@pytest.mark.parametrize("new", [Clusterer, Taxonomy])
def test_rare_subjects_are_not_lumped(new):
    common = planted_pages(2400, n_subjects=5, tagged=0, on_topic=0.3)
    rare = planted_pages(360, n_subjects=8, tagged=0, on_topic=0.8, seed=1)
    pages = pd.concat([common, rare[rare.label > "subject 4"]], ignore_index=True)
    groups = new().fit(pages).assign(pages)
    top = groups["name"] if new is Clusterer else groups.path.str.split(" > ").str[0]
    assert set(pd.crosstab(top, pages.label).idxmax(axis=1)) == set(pages.label)


def test_a_small_cluster_of_leftovers_joins_the_subjects_of_its_words():
    subjects = np.arange(300) % 3
    clusters = np.where(np.arange(300) < 6, 3, subjects)
    sample = sample_of(subjects, around_axes(clusters, 0.05))
    assert np.array_equal(without_leftovers(sample, clusters, 0.025), subjects)


def test_a_name_takes_the_word_that_covers_its_group():
    meanings = {"cat": [1, 0, 0], "kitten": [1, 0, 0], "tabby": [1, 0, 0], "dog": [0, 1, 0]}
    meanings |= {"leash": [0, 0.5, 1]}
    pages = np.repeat(np.eye(3), 10, axis=0)  # on cats, on dogs, and of another group
    rerank = CoveringNames(
        lambda words: np.array([meanings[word] for word in words], float),
        pages,
        np.repeat([0, 0, 1], 10),
    )
    pets, other = rerank([["cat", "kitten", "tabby", "dog"], ["leash"]], [[0], [1]])
    assert (pets, other) == (["cat", "kitten", "dog", "tabby"], ["leash"])
