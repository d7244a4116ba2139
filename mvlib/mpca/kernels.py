"""The inner loops of the E-step: Theorem 1 and the entropic update, one item at a time.

The paper's γ is never built. With the item's counts r scaled to sum 1 and its facets weighted by
θ, one sweep is

    ratio_j = r_j / Σ_k θ_k Ω_jk        share_k = θ_k Σ_j Ω_jk ratio_j

and share_k is the paper's n_k over the item's length. A few wide sweeps visit every facet. By then
most shares are negligible, so the narrow sweeps work on a copy of the live facets' probabilities,
which stays in cache. `theta` and `share` hold the live facets only, in the order of `live`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from mvlib.csr import Csr
from mvlib.jit import inlined, vectorised

ZERO, ONE = float32(0), float32(1)
MAX_NEWTON_STEPS = 30
# A facet drops out of an item below this many tokens, or this share of a long item.
NEGLIGIBLE_TOKENS, NEGLIGIBLE_SHARE = 0.1, 1e-4


class Sweeps(NamedTuple):
    """How much work one item gets."""

    wide: int = 2  # of Theorem 1, over every facet
    narrow: int = 12  # of Theorem 1, over the live facets; at least 1
    entropic: int = 12  # of the entropic update, if its weight is above 0
    shortlist: int = 0  # most facets that stay live after the wide sweeps; 0 for no limit


class Scratch(NamedTuple):
    theta: np.ndarray  # (n_facets,)
    share: np.ndarray  # (n_facets,)
    live: np.ndarray  # (n_facets,)
    ratio: np.ndarray  # (most terms of an item,)
    table: np.ndarray  # (n_facets, most terms of an item): Ω at the item's terms


@vectorised
def infer_items(
    rows: np.ndarray,
    masses: np.ndarray,
    counts: Csr,
    labels: Csr,
    omega: np.ndarray,
    alpha: np.ndarray,
    entropic_weight: float,
    sweeps: Sweeps,
    scratch: Scratch,
    memberships: Csr,
    expected: np.ndarray,
) -> float:
    """Fill `memberships` for these `rows`, none of them empty, and return their log likelihood.

    An item with `labels` may use those facets alone. Its expected counts, scaled to a total of
    `masses[row]`, are added to `expected`: (n_terms, n_facets), or with no rows if not wanted.
    """
    n_sweeps = sweeps.narrow + (sweeps.entropic if entropic_weight else 0)
    theta, share, live, ratio, table = scratch
    log_likelihood = 0.0
    end = 0
    for item in range(len(rows)):
        row = rows[item]
        terms = counts.columns[counts.starts[row] : counts.starts[row + 1]]
        r = counts.values[counts.starts[row] : counts.starts[row + 1]]
        length = float32(_total(len(r), r))
        negligible = min(max(NEGLIGIBLE_TOKENS / length, NEGLIGIBLE_SHARE), 0.3 / len(alpha))

        first_label = labels.starts[row]
        n_labels = labels.starts[row + 1] - first_label
        n_live = n_labels if n_labels else len(alpha)
        for k in range(n_live):
            live[k] = labels.columns[first_label + k] if n_labels else k
            theta[k], share[k] = alpha[live[k]], 1 / n_live
        for _ in range(0 if n_labels else sweeps.wide):
            _wide_sweep(terms, r, length, omega, theta, share)
            _dirichlet_update(n_live, live, share, length, alpha, theta)
        least = _shortlist(n_live, share, negligible, sweeps.shortlist or n_live)
        n_live = _prune(n_live, live, share, least, theta)
        _gather(n_live, live, terms, omega, table)

        for sweep in range(1, n_sweeps + 1):
            _narrow_sweep(n_live, live, r, length, table, theta, ratio, share)
            if sweep == n_sweeps and len(expected):
                _add_expected(n_live, live, terms, masses[row], table, theta, ratio, expected)
            if sweep < sweeps.narrow:
                _dirichlet_update(n_live, live, share, length, alpha, theta)
            elif sweep == sweeps.narrow:
                for k in range(n_live):
                    theta[k] = share[k]
            else:
                entropic_update(n_live, share, entropic_weight, theta)
            n_live = _prune(n_live, live, share, negligible, theta)

        total = _total(n_live, theta)
        for k in range(n_live):
            memberships.columns[end], memberships.values[end] = live[k], theta[k] / total
            end += 1
        memberships.starts[item + 1] = end
        _mix(n_live, live, len(r), table, theta, ratio)
        for j in range(len(r)):
            log_likelihood += r[j] * math.log(ratio[j] / total)
    return log_likelihood


@vectorised
def entropic_update(n_live: int, share: np.ndarray, weight: float, m: np.ndarray) -> None:
    """m_k ← share_k / (μ - λ log m_k), in place, with the μ that makes m sum to 1.

    This has the fixed points of the paper's update, whose denominator can be zero or negative.
    """
    largest = mu = ZERO
    for k in range(n_live):
        largest = max(largest, m[k])
    for k in range(n_live):
        # Measured from the largest m, no penalty is negative, so nothing cancels below.
        m[k] = weight * math.log(largest / m[k])
        mu = max(mu, share[k] - m[k])
    # Newton's method on 1 / Σm, which is concave in μ: from this start it only rises to the root.
    for _ in range(MAX_NEWTON_STEPS):
        total = slope = ZERO
        for k in range(n_live):
            part = share[k] / (mu + m[k])
            total += part
            slope += part / (mu + m[k])
        mu += total * (total - ONE) / slope
        if total < 1.0001:
            break
    for k in range(n_live):
        m[k] = share[k] / (mu + m[k])


@inlined
def exp_digamma(x: float32) -> float32:
    """exp(ψ(x)) within 0.02%, and never below 1e-11, from arithmetic that SIMD can do.

    ψ(x) = ψ(x + 2) - 1/x - 1/(x + 1), and at x + 2 a continued fraction is accurate.
    """
    y = x + float32(1.5)
    shifted = y + ONE / (float32(24) * y + float32(3.7) / y)
    z = min(ONE / x + ONE / (x + ONE), float32(24)) / float32(-32)
    root = ONE  # exp(z), by Horner's rule
    for degree in range(7, 0, -1):
        root = ONE + root * z / float32(degree)
    for _ in range(5):
        root *= root
    return shifted * root


@vectorised
def _dirichlet_update(
    n_live: int,
    live: np.ndarray,
    share: np.ndarray,
    length: float32,
    alpha: np.ndarray,
    theta: np.ndarray,
) -> None:
    """β = α + n and θ ∝ exp(ψ(β)), scaled to stay within float32 at any length."""
    for k in range(n_live):
        theta[k] = alpha[live[k]] + length * share[k]
    for k in range(n_live):
        theta[k] = exp_digamma(theta[k]) / (length + ONE)


@vectorised
def _wide_sweep(
    terms: np.ndarray,
    r: np.ndarray,
    length: float32,
    omega: np.ndarray,
    theta: np.ndarray,
    share: np.ndarray,
) -> None:
    for k in range(len(share)):
        share[k] = 0
    for j in range(len(terms)):
        term, mixed = terms[j], ZERO
        for k in range(len(share)):
            mixed += theta[k] * omega[term, k]
        ratio = r[j] / length / mixed
        for k in range(len(share)):
            share[k] += ratio * omega[term, k]
    for k in range(len(share)):
        share[k] *= theta[k]


@vectorised
def _narrow_sweep(
    n_live: int,
    live: np.ndarray,
    r: np.ndarray,
    length: float32,
    table: np.ndarray,
    theta: np.ndarray,
    ratio: np.ndarray,
    share: np.ndarray,
) -> None:
    _mix(n_live, live, len(r), table, theta, ratio)
    for j in range(len(r)):
        ratio[j] = r[j] / length / ratio[j]
    for k in range(n_live):
        facet, total = live[k], ZERO
        for j in range(len(r)):
            total += table[facet, j] * ratio[j]
        share[k] = theta[k] * total


@vectorised
def _mix(
    n_live: int,
    live: np.ndarray,
    n_terms: int,
    table: np.ndarray,
    theta: np.ndarray,
    mixed: np.ndarray,
) -> None:
    for j in range(n_terms):
        mixed[j] = 0
    for k in range(n_live):
        facet, weight = live[k], theta[k]
        for j in range(n_terms):
            mixed[j] += weight * table[facet, j]


@vectorised
def _gather(
    n_live: int, live: np.ndarray, terms: np.ndarray, omega: np.ndarray, table: np.ndarray
) -> None:
    for j in range(len(terms)):
        term = terms[j]
        for k in range(n_live):
            table[live[k], j] = omega[term, live[k]]


@vectorised
def _add_expected(
    n_live: int,
    live: np.ndarray,
    terms: np.ndarray,
    mass: float,
    table: np.ndarray,
    theta: np.ndarray,
    ratio: np.ndarray,
    expected: np.ndarray,
) -> None:
    for k in range(n_live):
        facet, weight = live[k], float32(theta[k] * mass)
        for j in range(len(terms)):
            expected[terms[j], facet] += weight * table[facet, j] * ratio[j]


@vectorised
def _prune(
    n_live: int, live: np.ndarray, share: np.ndarray, negligible: float, theta: np.ndarray
) -> int:
    kept = 0
    for k in range(n_live):
        live[kept], theta[kept] = live[k], theta[k]
        kept += share[k] >= negligible
    return kept


@vectorised
def _shortlist(n_live: int, share: np.ndarray, low: float, size: int) -> float:
    """The share, at least `low`, that about `size` facets reach. Ties stay in."""
    high = 1.0
    for _ in range(12 if n_live > size else 0):
        middle = math.sqrt(low * high)
        above = 0
        for k in range(n_live):
            above += share[k] >= middle
        if above >= size:
            low = middle
        else:
            high = middle
    return low


@vectorised
def _total(n: int, values: np.ndarray) -> float:
    total = 0.0
    for k in range(n):
        total += values[k]
    return total
