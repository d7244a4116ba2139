import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import kmeans_plusplus

from mvlib.clustering import kmeans
from mvlib.clustering.kmeans import kmeans_plus_plus
from mvlib.clustering.positions import Points
from mvlib.clustering.scores import contingency, score_clusters
from mvlib.experiments.comparison import kernel_alignment
from tests.blocks import sharded


def test_passes_over_all_rows_move_a_small_samples_centres_to_the_true_means():
    rng = np.random.default_rng(0)
    groups = rng.choice(5, 5000, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    points = np.eye(5)[groups] + rng.normal(0, 0.05, (5000, 5))
    shards = sharded(Points, points)
    sample = kmeans.sample_positions(shards, 5000, 5, 0)[:250]
    centres = kmeans.fit_kmeans(shards, 5000, sample, 5, 0)
    assert_allclose(centres, [points[groups == group].mean(axis=0) for group in range(5)])


def test_an_empty_cluster_takes_the_worst_fitting_point():
    points = np.array([[0.0], [0.1], [0.5], [1.0]])
    shards = sharded(Points, points)
    (run,) = kmeans._lloyd(shards, points, [np.array([[0.2], [-5.0], [-6.0]])], 20)
    assert sorted(run.centres.ravel()) == [0.05, 0.5, 1.0]


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_differ_only_by_rounding_share_a_cluster(seed):
    rng = np.random.default_rng(seed)
    places = stats.ortho_group.rvs(20, random_state=seed)[:4]
    points = (places[np.arange(400) % 4] + rng.normal(0, 2e-5, (400, 20))).astype(np.float32)
    shards = sharded(Points, points)
    centres = kmeans.fit_kmeans(shards, 400, kmeans.sample_positions(shards, 400, 9, 0), 9, seed)
    assert np.bincount(kmeans.assign(points, centres).cluster).tolist() == [100] * 4


@pytest.mark.parametrize("seed", range(3))
def test_clusters_of_one_size_are_numbered_by_their_first_rows(seed):
    points = np.eye(4)[np.arange(40) % 4]
    best = kmeans.best_of_restarts(Points(np.arange(40, dtype=np.uint64), points), 4, seed)[0]
    assert_allclose(kmeans.largest_first(best, points), np.eye(4))


@pytest.mark.parametrize(("apart", "is_kept"), [(0.02, True), (0.5, False)])
def test_previous_clusters_give_way_only_for_a_real_gain(apart, is_kept):
    """Two pairs of spots make three clusters. The previous ones part the nearer pair."""
    spots = np.array([[1, 0, 0], [1, 0, apart / 2], [0, 1, 0], [0, 1, apart]])
    points, previous = np.repeat(spots, 50, axis=0), np.repeat([0, 1, 2, 2], 50)
    sample = Points(np.arange(200, dtype=np.uint64), points)
    centres = kmeans.best_of_restarts(sample, 3, 0, previous=previous)[0].centres
    first, second, *_ = kmeans.assign(spots, centres).cluster
    assert (first != second) == is_kept


def test_strength_compares_the_two_nearest_centres():
    rng = np.random.default_rng(1)
    points, centres = rng.normal(size=(50, 3)), rng.normal(size=(4, 3))
    distances = np.sort(cdist(points, centres), axis=1)
    assignment = kmeans.assign(points, centres)
    assert np.array_equal(assignment.cluster, cdist(points, centres).argmin(axis=1))
    assert_allclose(assignment.strength, 1 - distances[:, 0] / distances[:, 1])


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=300)
    clusters = np.where(rng.random(300) < 0.6, labels, rng.integers(-1, 6, size=300))
    (_, wrongly_joined), (wrongly_split, joined) = metrics.cluster.pair_confusion_matrix(
        labels, clusters
    )
    entropies = [stats.entropy(np.bincount(labels[clusters == c])) for c in clusters]
    assert score_clusters(contingency(clusters, labels, 6, 4)) == pytest.approx(
        {
            "f1": 2 * joined / (2 * joined + wrongly_joined + wrongly_split),
            "precision": joined / (joined + wrongly_joined),
            "recall": joined / (joined + wrongly_split),
            "entropy": np.mean(entropies),
            "nmi": metrics.normalized_mutual_info_score(labels, clusters),
        }
    )


def test_alignment_equals_the_cosine_of_the_full_kernel_matrices():
    rng = np.random.default_rng(2)
    first, second = rng.normal(size=(30, 4)) + 1, rng.normal(size=(30, 6))
    centre = np.eye(30) - 1 / 30
    kernels = [(centre @ view @ view.T @ centre).reshape(1, -1) for view in (first, second)]
    assert kernel_alignment(first, second) == pytest.approx(1 - cdist(*kernels, "cosine").item())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_starts_equal_those_of_scikit_learn(form):
    points = form(np.random.default_rng(0).normal(size=(300, 5)))
    seeds = np.random.SeedSequence(7).generate_state(3)
    expected = [kmeans_plusplus(points, 9, random_state=seed)[0] for seed in seeds]
    np.testing.assert_array_equal(kmeans_plus_plus(points, 9, 7, restarts=3), expected)
