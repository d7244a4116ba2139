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

from mvlib.utils.instructions import FLOATS_PER_LINE, prefetch_for_later
from mvlib.utils.jit import inlined, subroutine, vectorised
from mvlib.utils.matrices import Csr
from mvlib.utils.packing import register

ZERO, ONE = float32(0), float32(1)
MAX_NEWTON_STEPS = 30
FLOATS_PER_VECTOR = 8
# A facet drops out of an item below this many tokens, or this share of a long item.
NEGLIGIBLE_TOKENS, NEGLIGIBLE_SHARE = 0.1, 1e-4


@register
class Sweeps(NamedTuple):
    """The number of sweeps of each kind that the E-step makes for one item."""

    wide: int = 2  # of Theorem 1, over every facet
    narrow: int = 12  # of Theorem 1, over the live facets; at least 1
    entropic: int = 12  # of the entropic update, if its weight is above 0
    shortlist: int = 0  # most facets that stay live after the wide sweeps; 0 for no limit


class Scratch(NamedTuple):
    strip: int  # how many terms of Ω are read at a time; see `_wide_sweeps`
    thetas: np.ndarray  # (items in a tile, n_facets)
    shares: np.ndarray  # (items in a tile, n_facets)
    cursors: np.ndarray  # (items in a tile,) each item's next cell
    live: np.ndarray  # (n_facets,)
    ratio: np.ndarray  # (most terms of an item,)
    table: np.ndarray  # (n_facets, most terms of an item): Ω at the item's terms, then filler


@vectorised
def infer_items(
    rows: np.ndarray,
    lengths: np.ndarray,
    masses: np.ndarray,
    counts: Csr,
    labels: Csr,
    omega: np.ndarray,
    by_facet: np.ndarray,
    alpha: np.ndarray,
    entropic_weight: float,
    sweeps: Sweeps,
    scratch: Scratch,
    memberships: Csr,
    expected: np.ndarray,
) -> float:
    """Fill `memberships` for these `rows`, none of them empty, and return their log likelihood.

    An item with `labels` may use those facets alone. Its expected counts, scaled to a total of
    `masses[row]`, are added to `expected`, (n_terms, n_facets). That and `by_facet`, which is Ω's
    transpose, have no rows if they are not wanted.
    """
    n_sweeps = sweeps.narrow + (sweeps.entropic if entropic_weight else 0)
    live, ratio, table = scratch.live, scratch.ratio, scratch.table
    tile = len(scratch.thetas)
    log_likelihood = 0.0
    end = 0
    for item in range(len(rows)):
        if item % tile == 0:
            together = rows[item : item + tile]
            _wide_sweeps(together, counts, lengths, omega, alpha, sweeps.wide, scratch)
        row = rows[item]
        theta, share = scratch.thetas[item % tile], scratch.shares[item % tile]
        terms = counts.columns[counts.starts[row] : counts.starts[row + 1]]
        r = counts.values[counts.starts[row] : counts.starts[row + 1]]
        length = float32(lengths[row])
        negligible = min(max(NEGLIGIBLE_TOKENS / length, NEGLIGIBLE_SHARE), 0.3 / len(alpha))

        first_label = labels.starts[row]
        n_labels = labels.starts[row + 1] - first_label
        n_live = n_labels if n_labels else len(alpha)
        for k in range(n_live):
            live[k] = labels.columns[first_label + k] if n_labels else k
        for k in range(n_labels):
            theta[k], share[k] = alpha[live[k]], 1 / n_labels
        least = _shortlist(n_live, share, negligible, sweeps.shortlist or n_live)
        n_live = _prune(n_live, live, share, least, theta)
        _gather(n_live, live, terms, omega, by_facet, table)

        following = rows[min(item + 1, len(rows) - 1)]
        for sweep in range(1, n_sweeps + 1):
            # The narrow sweeps leave memory idle, so each prefetches a part of what comes next.
            if tile == 1:
                _prefetch_terms(counts, following, sweep - 1, n_sweeps, omega)
            if len(expected):
                _prefetch_cells(n_live, live, terms, n_sweeps - 1 - sweep, n_sweeps // 2, expected)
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
        _mix(n_live, live, _whole_vectors(len(r)), table, theta, ratio)
        for j in range(len(r)):
            log_likelihood += r[j] * math.log(ratio[j] / total)
    return log_likelihood


@vectorised
def entropic_update(n_live: int, share: np.ndarray, weight: float, m: np.ndarray) -> None:
    """Set m_k ← share_k / (μ - λ log m_k) in place, with the μ that makes m sum to 1.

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
def _whole_vectors(n_terms: int) -> int:
    """Round up to whole SIMD vectors, as a few leftover terms would take as long as the rest."""
    return (n_terms + FLOATS_PER_VECTOR - 1) // FLOATS_PER_VECTOR * FLOATS_PER_VECTOR


@inlined
def exp_digamma(x: float32) -> float32:
    """Approximate exp(ψ(x)) within 0.02%, never below 1e-11, by arithmetic that SIMD can do.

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


@subroutine
def _dirichlet_update(
    n_live: int,
    live: np.ndarray,
    share: np.ndarray,
    length: float32,
    alpha: np.ndarray,
    theta: np.ndarray,
) -> None:
    for k in range(n_live):
        theta[k] = alpha[live[k]]
    for k in range(n_live):
        theta[k] = _dirichlet_weight(theta[k], share[k], length)


@inlined
def _dirichlet_weight(alpha: float32, share: float32, length: float32) -> float32:
    """Return θ ∝ exp(ψ(β)) for β = α + n, scaled to stay within float32 at any length."""
    return exp_digamma(alpha + length * share) / (length + ONE)


@subroutine
def _wide_sweeps(
    rows: np.ndarray,
    counts: Csr,
    lengths: np.ndarray,
    omega: np.ndarray,
    alpha: np.ndarray,
    n_sweeps: int,
    scratch: Scratch,
) -> None:
    """Fill `thetas` and `shares` for a tile of items, reading Ω one strip of terms at a time.

    So each part of Ω is fetched once for all of them. An item's own sums keep their order.
    """
    strip, thetas, shares, cursors = scratch[:4]
    for item in range(len(rows)):
        for k in range(len(alpha)):
            thetas[item, k], shares[item, k] = alpha[k], 1 / len(alpha)
    for _ in range(n_sweeps):
        for item in range(len(rows)):
            cursors[item] = counts.starts[rows[item]]
            for k in range(len(alpha)):
                shares[item, k] = 0
        for limit in range(strip, len(omega) + strip, strip):
            for item in range(len(rows)):
                place, end = cursors[item], counts.starts[rows[item] + 1]
                while place < end and counts.columns[place] < limit:
                    _add_four_terms(counts, place, end, omega, thetas, shares, item)
                    place += 4
                cursors[item] = place
        for item in range(len(rows)):
            length = float32(lengths[rows[item]])
            for k in range(len(alpha)):
                shares[item, k] *= thetas[item, k] / length
                thetas[item, k] = _dirichlet_weight(alpha[k], shares[item, k], length)


@inlined
def _add_four_terms(
    counts: Csr,
    place: int,
    end: int,
    omega: np.ndarray,
    thetas: np.ndarray,
    shares: np.ndarray,
    item: int,
) -> None:
    """Add four terms at once, to share loads and stores. Terms past the `end` add nothing."""
    a, count_a = _cell(counts, place, end)
    b, count_b = _cell(counts, place + 1, end)
    c, count_c = _cell(counts, place + 2, end)
    d, count_d = _cell(counts, place + 3, end)
    mix_a = mix_b = mix_c = mix_d = ZERO
    for k in range(omega.shape[1]):
        mix_a += thetas[item, k] * omega[a, k]
        mix_b += thetas[item, k] * omega[b, k]
        mix_c += thetas[item, k] * omega[c, k]
        mix_d += thetas[item, k] * omega[d, k]
    r_a, r_b, r_c, r_d = count_a / mix_a, count_b / mix_b, count_c / mix_c, count_d / mix_d
    for k in range(omega.shape[1]):
        shares[item, k] += (
            r_a * omega[a, k] + r_b * omega[b, k] + r_c * omega[c, k] + r_d * omega[d, k]
        )


@inlined
def _cell(counts: Csr, place: int, end: int) -> tuple[int, float32]:
    last = np.uint64(min(place, end - 1))
    return counts.columns[last], counts.values[last] if place < end else ZERO


@subroutine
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
    width = _whole_vectors(len(r))
    _mix(n_live, live, width, table, theta, ratio)
    for j in range(len(r)):
        ratio[j] = r[j] / length / ratio[j]
    for j in range(len(r), width):
        ratio[j] = 0
    for k in range(n_live):
        facet, total = live[k], ZERO
        for j in range(width):
            total += table[facet, j] * ratio[j]
        share[k] = theta[k] * total


@subroutine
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


@subroutine
def _gather(
    n_live: int,
    live: np.ndarray,
    terms: np.ndarray,
    omega: np.ndarray,
    by_facet: np.ndarray,
    table: np.ndarray,
) -> None:
    for k in range(n_live):
        facet = live[k]
        if len(by_facet):
            for j in range(len(terms)):
                table[facet, j] = by_facet[facet, terms[j]]
        else:
            for j in range(len(terms)):
                table[facet, j] = omega[terms[j], facet]


@subroutine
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
    for j in range(len(terms)):
        term, weight = terms[j], float32(ratio[j] * mass)
        for k in range(n_live):
            expected[term, live[k]] += weight * theta[k] * table[live[k], j]


@inlined
def _prefetch_terms(counts: Csr, row: int, part: int, n_parts: int, omega: np.ndarray) -> None:
    for cell in range(counts.starts[row] + part, counts.starts[row + 1], n_parts):
        for facet in range(0, omega.shape[1], FLOATS_PER_LINE):
            prefetch_for_later(omega, counts.columns[cell] * omega.shape[1] + facet)


@inlined
def _prefetch_cells(
    n_live: int, live: np.ndarray, terms: np.ndarray, part: int, n_parts: int, expected: np.ndarray
) -> None:
    if 0 <= part < n_parts:
        for j in range(part, len(terms), n_parts):
            for k in range(n_live):
                prefetch_for_later(expected, terms[j] * expected.shape[1] + live[k])


@subroutine
def _prune(
    n_live: int, live: np.ndarray, share: np.ndarray, negligible: float, theta: np.ndarray
) -> int:
    kept = 0
    for k in range(n_live):
        live[kept], theta[kept] = live[k], theta[k]
        kept += share[k] >= negligible
    return kept


@subroutine
def _shortlist(n_live: int, share: np.ndarray, low: float, size: int) -> float:
    """Return the share, at least `low`, that about `size` facets reach. Ties are kept."""
    high = 1.0
    for _ in range(12 if n_live > size else 0):
        middle = math.sqrt(low * high)
        above = ZERO
        for k in range(n_live):
            above += ONE if share[k] >= float32(middle) else ZERO
        if above >= size:
            low = middle
        else:
            high = middle
    return np.float64(float32(low))  # as it was compared, or a tie on it would leave no facet


@subroutine
def _total(n: int, values: np.ndarray) -> float:
    total = 0.0
    for k in range(n):
        total += values[k]
    return total
