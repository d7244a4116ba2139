"""The choice of the entropic weight λ: adjusted in each pass, then calibrated after the fit."""

import math

import numpy as np

from mvlib.engine import Shards
from mvlib.mpca.estep import Subset, Summary, summarise
from mvlib.mpca.items import Items
from mvlib.mpca.model import TopicModel
from mvlib.settings.facets import MAX_ENTROPIC_WEIGHT, MpcaSettings

# A strong prior from the start would tie items to facets that mean nothing yet.
FIRST_WEIGHT = 0.05
MIN_WEIGHT = 1e-3
MAX_TRIALS = 12
# How near the facets per item must come to the number asked for, as a share of it.
NEAR, EXACT = 0.05, 0.01


def next_weight(weight: float, facets_per_item: float, settings: MpcaSettings) -> float:
    """Return λ for the next pass, given this pass's result. Near the target, λ is unchanged."""
    target = settings.target
    if target is None:
        return min(max(2 * weight, FIRST_WEIGHT), settings.entropic_weight or 0.0)
    excess = facets_per_item / target
    if abs(excess - 1) < NEAR:
        return weight
    if not weight:
        return FIRST_WEIGHT if excess > 1 else 0.0
    weight *= min(max(excess**1.5, 0.5), 2)
    return min(weight, MAX_ENTROPIC_WEIGHT) if weight >= FIRST_WEIGHT / 4 else 0.0


def calibrate(
    items: Shards[Items], model: TopicModel, target: float, sample: Subset
) -> tuple[TopicModel, Summary]:
    """Return the model whose λ gives `sample` the `target` facets per item, and its summary.

    The target is a ceiling: items that are already below it get no entropic update.
    """
    trials: dict[float, Summary] = {}
    weight = model.entropic_weight
    while weight not in trials and len(trials) < MAX_TRIALS:
        trials[weight] = items.sum(summarise, model.with_weight(weight), sample)
        excesses = {tried: math.log(s.facets_per_item / target) for tried, s in trials.items()}
        if excesses.get(0.0, 1) < 0:
            return model.with_weight(0.0), trials[0.0]
        if abs(excesses[weight]) < EXACT:
            break
        weight = _next_trial(excesses)
    weight = min(trials, key=lambda tried: abs(excesses[tried]))
    return model.with_weight(weight), trials[weight]


def _next_trial(excesses: dict[float, float]) -> float:
    """Widen the search until the target is bracketed, then interpolate in log λ."""
    weak = max((weight for weight, excess in excesses.items() if excess > 0), default=None)
    strong = min((weight for weight, excess in excesses.items() if excess < 0), default=None)
    if weak and strong:
        share = np.clip(excesses[weak] / (excesses[weak] - excesses[strong]), 0.1, 0.9)
        return float(weak * (strong / weak) ** share)
    nearest = strong or weak
    if not nearest:
        return FIRST_WEIGHT
    weight = nearest * math.exp(2 * excesses[nearest] * len(excesses) ** 2)
    if weight < MIN_WEIGHT:
        return MIN_WEIGHT if weak == 0 else 0.0
    return min(weight, MAX_ENTROPIC_WEIGHT)
