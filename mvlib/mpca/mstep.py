"""The M-step, on the driver: Ω from the expected counts."""

import math

import numpy as np
from numpy import float32

from mvlib.utils.jit import vectorised

# No term is impossible in any facet, and no product in the E-step is a slow subnormal float.
MIN_PROBABILITY = float32(1e-15)
# Each facet starts as the corpus's term frequencies, each changed by up to this share.
START_NOISE = 0.2
# Over-relaxation follows an entry's change only up to this factor.
MAX_RATIO = float32(4)


def random_start(frequencies: np.ndarray, n_facets: int, seed: int) -> np.ndarray:
    omega = np.random.default_rng(seed).random((len(frequencies), n_facets), float32)
    omega += float32(0.5 / START_NOISE - 0.5)
    omega *= frequencies[:, None]
    return normalise(omega)


def estimate(expected: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return Theorem 1's Ω_jk ∝ 2 f_j + Σ_i r_ji γ_jki; `prior` is 2f. Overwrites `expected`."""
    expected += prior.astype(float32)[:, None]
    return normalise(expected)


def step_halfway(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Average the old Ω with a mini-batch's estimate, which is noisy. Overwrites `new`."""
    new += old
    new /= 2
    return new


def over_relax(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Step beyond the new Ω, since EM moves slowly in one direction. Overwrites `new`."""
    _extrapolate(old.ravel(), new.ravel())
    return normalise(new)


@vectorised
def _extrapolate(old: np.ndarray, new: np.ndarray) -> None:
    """Set new ← new (new / old)^¾. With a power of 1 or more, converged entries oscillate."""
    for i in range(len(new)):
        root = math.sqrt(min(max(new[i] / old[i], float32(1) / MAX_RATIO), MAX_RATIO))
        new[i] *= root * math.sqrt(root)


def normalise(omega: np.ndarray) -> np.ndarray:
    _scale_columns(omega, np.zeros(omega.shape[1]))
    return omega


@vectorised
def _scale_columns(omega: np.ndarray, totals: np.ndarray) -> None:
    for j in range(len(omega)):
        for k in range(len(totals)):
            totals[k] += omega[j, k]
    for k in range(len(totals)):
        totals[k] = 1 / totals[k]
    for j in range(len(omega)):
        for k in range(len(totals)):
            omega[j, k] = max(float32(omega[j, k] * totals[k]), MIN_PROBABILITY)
