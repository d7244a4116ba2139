"""Section 5.2 of the paper: do an item's components follow its length, or the model's size?"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvlib import progress
from mvlib.engine import Shards
from mvlib.mpca.estep import count_items
from mvlib.mpca.fit import fit_mpca
from mvlib.mpca.items import Items, thin
from mvlib.settings.facets import MpcaSettings, TrainingSettings

# The default factors stop before the mean item is shorter than this.
MIN_TOKENS = 4
MAX_FACTORS = 8
# The paper's finding is about items of up to this length, such as newswires and web pages.
SHORT_TOKENS = 1000


class Sample(NamedTuple):
    """The statistics of one subsample of the counts: a point of Figure 1."""

    factor: float
    items: int  # that still have any counts
    tokens_per_item: float
    filled: float  # the share of those items' cells that are not zero


class Trial(NamedTuple):
    """A point of Figure 2: the plain model, fitted to a sample."""

    factor: float
    k: int
    tokens_per_item: float
    components_per_item: float
    effective_components: float
    perplexity: float


class Growth(NamedTuple):
    """The exponents in components per item ≈ c · length^with_length · K^with_k."""

    with_length: float | None  # None if it was not varied, and likewise for K
    with_k: float | None


def default_factors(tokens_per_item: float) -> list[float]:
    """Return subsampling factors: powers of ten, or of a smaller number if the items are short."""
    room = max(tokens_per_item / MIN_TOKENS, 1)
    step = 10 if room >= 100 else 3 if room >= 9 else 2
    return [float(step**n) for n in range(min(int(math.log(room, step)) + 1, MAX_FACTORS))]


def run_study(
    items: Shards[Items],
    factors: Sequence[float],
    ks: Sequence[int],
    training: TrainingSettings,
    seed: int,
) -> tuple[list[Sample], list[Trial]]:
    """Fit every K to every sample. A factor that leaves no counts at all is passed over."""
    shared = training.model_dump(include=set(TrainingSettings.model_fields))
    plain = MpcaSettings(facets_per_item="off", **shared)
    samples, trials = [], []
    for factor in progress.steps(factors):
        sample = items.map(lambda block, n: Items(block.keys, thin(block, 1 / n, seed)), factor)
        stats = sample.sum(count_items)
        if not stats.n_items:
            continue
        length = stats.n_tokens / stats.n_items
        n_cells = sample.sum(lambda block: block.counts.nnz)
        filled = n_cells / (stats.n_items * len(stats.term_counts))
        samples.append(Sample(factor, stats.n_items, length, filled))
        for k in ks:
            found = fit_mpca(sample, stats, k, plain, seed).summary
            measured = found.facets_per_item, found.effective_components, found.perplexity
            trials.append(Trial(factor, k, length, *measured))
    return samples, trials


def growths(trials: Sequence[Trial]) -> dict[str, Growth]:
    """Fit the exponents for short items and for long ones. A study may have only one kind."""
    short = [trial for trial in trials if trial.tokens_per_item <= SHORT_TOKENS]
    kinds = {"short": short, "long": [trial for trial in trials if trial not in short]}
    return {kind: _growth(some) for kind, some in kinds.items() if some}


def _growth(trials: Sequence[Trial]) -> Growth:
    """Fit least squares on logarithms. Every K meets every length, so each slope stands alone."""
    logs = np.log([(t.tokens_per_item, t.k, t.components_per_item) for t in trials])
    *causes, effect = logs.T
    return Growth(*(float(np.polyfit(x, effect, 1)[0]) if np.ptp(x) else None for x in causes))
