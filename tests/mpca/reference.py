"""The paper's formulas as printed, in float64, and data whose answer is known."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma, gammaln, xlogy


def theorem_1(r, omega, alpha, n_sweeps):
    """(γ, β) of one item. `r` is (J,), `omega` is (K, J), and γ is (J, K)."""
    beta = alpha + r.sum() / len(alpha)
    for _ in range(n_sweeps):
        gamma = omega.T * np.exp(digamma(beta) - digamma(beta.sum()))
        gamma /= gamma.sum(axis=1, keepdims=True)
        beta = alpha + r @ gamma
    return gamma, beta


def expected_counts(counts, omega, alpha, n_sweeps):
    """Σ_i r_ji γ_jki as (J, K), and each item's n_k as (I, K)."""
    parts = np.array([r[:, None] * theorem_1(r, omega, alpha, n_sweeps)[0] for r in counts])
    return parts.sum(axis=0), parts.sum(axis=1)


def bound(counts, omega, alpha):
    """The lower bound on log p(x, Ω | α) at converged E-steps, up to a constant."""
    total = (2 * counts.sum(axis=0) / counts.sum() * np.log(omega)).sum()
    for r in counts:
        gamma, beta = theorem_1(r, omega, alpha, 200)
        log_m = digamma(beta) - digamma(beta.sum())
        total += r @ (gamma * (np.log(omega.T) + log_m) - xlogy(gamma, gamma)).sum(axis=1)
        total += (alpha - beta) @ log_m + gammaln(beta).sum() - gammaln(beta.sum())
    return total


def entropic_update(n, m, weight):
    """The update as printed: m_k ← n_k / (Σn - λ (H(m) - log 1/m_k))."""
    return n / (n.sum() - weight * (-m @ np.log(m) + np.log(m)))


def effective_facets(proportions):
    return np.exp(-xlogy(proportions, proportions).sum(axis=1).mean())


def planted(n_items=300, n_topics=5, n_terms=100, length=80, mixing=0.2, seed=0):
    """(counts, the topics, each item's proportions)."""
    generator = np.random.default_rng(seed)
    topics = generator.dirichlet(np.full(n_terms, 0.08), n_topics)
    proportions = generator.dirichlet(np.full(n_topics, mixing), n_items)
    counts = generator.multinomial(length, proportions @ topics)
    return sparse.csr_array(counts.astype(np.float32)), topics, proportions


def distances(found, topics):
    """The total variation between each topic and the facet that is matched with it."""
    costs = np.abs(found[:, None] - topics).sum(axis=2) / 2
    return costs[linear_sum_assignment(costs)]


THEMES = {
    "fruit": "apple pear plum cherry mango lemon peach melon",
    "ships": "anchor sail mast harbour keel rudder deck hull",
    "music": "violin piano drum chord melody flute tempo choir",
}


def themed_pages(n_pages=90, seed=0):
    """Records of one theme each, or for every third, of two."""
    generator = np.random.default_rng(seed)
    pages = []
    for number in range(n_pages):
        themes = generator.choice(list(THEMES), 1 + (number % 3 == 0), replace=False).tolist()
        words = generator.choice(" ".join(map(THEMES.get, themes)).split(), 30)
        pages.append({"id": f"page-{number}", "text": " ".join(words), "labels": themes})
    return pages
