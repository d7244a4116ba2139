"""Refining k-means clusters by their words, on a sample.

The embedding keeps the broad structure of a corpus, but blurs the words that decide a page. Two
classifiers take turns to restore them. Naive Bayes, by EM, sharpens the clusters as they are. Ridge
regression, which judges each page without having seen it, frees pages that only their own rare
words hold in a cluster.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import rel_entr, softmax

from mvlib.clustering import kmeans
from mvlib.clustering.partitions import (
    Classifier,
    Trust,
    detours,
    within_reach,
)
from mvlib.clustering.positions import Positions
from mvlib.clustering.scores import contingency
from mvlib.engine import ThreadEngine
from mvlib.engine.keys import draw
from mvlib.utils.matrices import group_means, group_sums, one_hot, squared_norms
from mvlib.utils.ranking import ranks_among_equals
from mvlib.utils.regression import ridge

# A position that comes from the words alone would count them twice. It only breaks their ties.
FROM_WORDS = Trust(0.3, np.inf)
# Tags, vectors and an encoder know what the words do not.
INFORMED = Trust(10, 1.2)

WARM_EM_STEPS, QUICK_EM_STEPS, EM_STEPS = 2, 4, 20
SETTLED_SHARE = 0.001  # EM ends when fewer pages than this move
LEAST_MEMBERSHIP = 0.01
RIDGE_ROUNDS, FOLDS, RIDGE_STEPS = 3, 3, 7
NATS_PER_RIDGE_UNIT = 100
# Clusters are refined only if words tell those of this share of held-out pages, beyond chance.
MIN_AGREEMENT = 0.5
# If k was given, a cluster that dwindles keeps its core: this share of its first pages.
CORE_SHARE, LIFT_ROUNDS = 0.25, 20
# Earlier clusters all stay while they say this share as much about the words as new ones would.
STANDING_SHARE = 0.95


def refine(
    sample: Positions,
    clusters: np.ndarray,
    trust: Trust,
    seed: int,
    keep_all: bool,
    previous: np.ndarray | None = None,
) -> Classifier | None:
    """Fit a classifier to the sample's clusters, largest first; None if words cannot tell them.

    Unless `keep_all`, a cluster that its words do not bear out disappears. `previous` has each
    page's cluster in an earlier model, or -1. If those mostly live on, they are only adjusted.
    """
    if not clusters.any() or _agreement(sample, clusters, seed) < MIN_AGREEMENT:
        return None
    inherited = None if previous is None else _inherited(sample, previous, clusters)
    start = clusters if inherited is None else inherited
    cores = _cores(sample, start) if keep_all else None
    if inherited is None:
        start = sharpen(sample, start, trust, QUICK_EM_STEPS, cores)[1]
        start = _reassigned_by_ridge(sample, start, trust, seed, cores)
    n_steps = EM_STEPS if inherited is None else WARM_EM_STEPS
    classifier = sharpen(sample, start, trust, n_steps, cores)[0]
    if cores is not None:
        classifier = _with_none_empty(classifier, sample, cores)
    return classifier.reduced_to(kmeans.by_size(classifier.predict(sample))).calibrated(sample)


def sharpen(
    sample: Positions,
    clusters: np.ndarray,
    trust: Trust,
    max_steps: int,
    cores: np.ndarray | None = None,
) -> tuple[Classifier, np.ndarray]:
    """Run EM from these clusters. Return the classifier, and the pages' new clusters."""
    clusters = _with_cores(clusters, cores)
    memberships = one_hot(clusters, clusters.max() + 1)
    for _ in range(max_steps):
        classifier = Classifier.fit(sample, memberships, trust)
        weights = softmax(classifier.scores(sample), axis=1)
        best, last = weights.argmax(axis=1), clusters
        clusters = _with_cores(best, cores)
        if np.mean(clusters != last) < SETTLED_SHARE:
            break
        held = np.flatnonzero(clusters != best)
        weights[held] = one_hot(clusters[held], weights.shape[1]).toarray()
        memberships = sparse.csr_array(weights * (weights > LEAST_MEMBERSHIP))
    return classifier, clusters


def _reassigned_by_ridge(
    sample: Positions, clusters: np.ndarray, trust: Trust, seed: int, cores: np.ndarray | None
) -> np.ndarray:
    for round in range(RIDGE_ROUNDS):
        scores = NATS_PER_RIDGE_UNIT * _held_out_scores(sample, clusters, seed, round)
        further = detours(sample.points, group_means(sample.points, clusters))
        scores = within_reach(scores - trust.weight * further, further, trust)
        clusters = _with_cores(scores.argmax(axis=1), cores)
    return clusters


def _agreement(sample: Positions, clusters: np.ndarray, seed: int) -> float:
    """Return how often the words alone tell a held-out page's cluster, from 0 for chance to 1."""
    k = clusters.max() + 1
    told = _held_out_scores(sample, clusters, seed, RIDGE_ROUNDS).argmax(axis=1)
    chance = np.bincount(told, minlength=k) @ np.bincount(clusters) / len(sample) ** 2
    return (np.mean(told == clusters) - chance) / (1 - chance)


def _held_out_scores(sample: Positions, clusters: np.ndarray, seed: int, round: int) -> np.ndarray:
    """Predict each page's one-hot cluster from its words, by a regression on the other folds."""
    words = sample.tfidf[:, np.flatnonzero(np.bincount(sample.counts.indices) > 1)]
    folds = (FOLDS * draw(sample.keys, seed, f"fold {round}")).astype(int)
    shares = np.bincount(clusters) / len(sample)
    targets = (np.eye(len(shares)) - shares).astype(np.float32)[clusters]

    def predict(fold: int) -> np.ndarray:
        rest = folds != fold
        return words[~rest] @ ridge(words[rest], targets[rest], RIDGE_STEPS) + shares

    scores = np.empty_like(targets)
    for fold, own in enumerate(ThreadEngine().distribute(list(range(FOLDS))).collect(predict)):
        scores[folds == fold] = own
    return scores


def _cores(sample: Positions, clusters: np.ndarray) -> np.ndarray:
    """Return the clusters of the pages that are nearest their centres, and -1 for the others."""
    centres = group_means(sample.points, clusters)
    order = np.lexsort((squared_norms(sample.points - centres[clusters]).round(5), clusters))
    ranks = np.empty_like(order)
    ranks[order] = ranks_among_equals(clusters[order])
    return np.where(ranks < CORE_SHARE * np.bincount(clusters)[clusters], clusters, -1)


def _with_cores(clusters: np.ndarray, cores: np.ndarray | None) -> np.ndarray:
    """Give each cluster that has become smaller than its core those pages back."""
    if cores is None:
        return clusters
    least = np.bincount(cores[cores >= 0])
    while len(short := np.flatnonzero(np.bincount(clusters, minlength=len(least)) < least)):
        clusters = np.where(np.isin(cores, short), cores, clusters)
    return clusters


def _with_none_empty(classifier: Classifier, sample: Positions, cores: np.ndarray) -> Classifier:
    """Raise the prior of each cluster that wins no page, until it wins one of its core."""
    scores = classifier.scores(sample)
    lifts = np.zeros_like(classifier.priors)
    for _ in range(LIFT_ROUNDS):  # a lifted cluster may take the last page of another
        empty = np.setdiff1d(np.arange(len(lifts)), (scores + lifts).argmax(axis=1))
        if not len(empty):
            break
        for cluster in empty:
            core = scores[cores == cluster] + lifts
            behind = (core.max(axis=1) - core[:, cluster]).min()
            lifts[cluster] += np.nan_to_num(behind, posinf=0) + 0.01
    return replace(classifier, priors=classifier.priors + lifts)


def _inherited(sample: Positions, previous: np.ndarray, clusters: np.ndarray) -> np.ndarray | None:
    """Give pages their earlier clusters, as far as those live on; None if too few do.

    Unless all stand, one lives on in a new cluster if each shares most pages with the other.
    """
    known = np.flatnonzero(previous >= 0)
    if not len(known):
        return None
    old = np.unique(previous[known], return_inverse=True)[1]
    shared = contingency(old, clusters[known], old.max() + 1, clusters.max() + 1)[:-1]
    inherited, counts = clusters.copy(), sample.counts[known]
    are_as_many = old.max() == clusters.max()
    if are_as_many and (
        _information(counts, old) >= STANDING_SHARE * _information(counts, clusters[known])
    ):
        inherited = shared.argmax(axis=0)[clusters]  # for the pages that had no cluster
        inherited[known] = old
        return inherited
    heirs = shared.argmax(axis=1)
    lives_on = shared.argmax(axis=0)[heirs] == np.arange(len(heirs))
    is_kept = lives_on[old] & np.isin(clusters[known], heirs[lives_on])
    inherited[known[is_kept]] = heirs[old[is_kept]]
    return inherited if is_kept.sum() > len(sample) / 2 else None


def _information(counts: sparse.csr_array, clusters: np.ndarray) -> float:
    """Return the mutual information of a word and its page's cluster, times the words' number."""
    uses = group_sums(counts.astype(float), clusters, clusters.max() + 1).tocoo()
    by_chance = uses.sum(axis=1)[uses.row] * uses.sum(axis=0)[uses.col] / uses.sum()
    return rel_entr(uses.data, by_chance).sum()
