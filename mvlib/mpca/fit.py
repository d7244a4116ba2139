"""The fit loop. Each step broadcasts Ω and gets back one Ω's worth of expected counts.

Between passes the whole state is the model and the trace.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from mvlib import progress
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.sums import add
from mvlib.errors import MvlibError
from mvlib.mpca import mstep, sparsity
from mvlib.mpca.estep import Batch, Census, Summary, count_items, e_step, summarise
from mvlib.mpca.kernels import Sweeps
from mvlib.mpca.model import Model
from mvlib.mpca.schedule import LEVELLED_PASSES, Plan, Schedule
from mvlib.settings.facets import MpcaSettings

TERM_PRIOR = 2.0  # the paper's
# Much more than this, and the prior drowns labels that seldom come alone.
LABEL_PRIOR_PER_TERM = 0.2
# The entropic prior starts after this many passes.
PLAIN_PASSES = 2
# An item that is to end with N facets chooses them among its best N times this.
SHORTLIST_FACTOR = 16
CALIBRATION_ITEMS = 20_000


@dataclass(frozen=True)
class Pass:
    """One line of the training trace. Its figures are those of the pass's E-steps."""

    number: int
    m_steps: int
    entropic_weight: float
    perplexity: float
    facets_per_item: float


class Fit(NamedTuple):
    model: Model
    summary: Summary  # of the training items, given to the finished model as new ones
    trace: list[Pass]
    converged: bool
    frequencies: np.ndarray  # f, (n_terms,)


def default_facets(n_items: int) -> int:
    """√(n / 2), up to 200: few enough to read, each with many members."""
    return min(max(round(math.sqrt(n_items / 2)), 2), 200)


def take_census(items: Shards[Rows]) -> Census:
    census = items.sum(count_items)
    if not census.n_items:
        raise MvlibError("There is nothing to fit: no item has any counts. Give more text.")
    return census


def fit(
    items: Shards[Rows], census: Census, n_facets: int, settings: MpcaSettings, seed: int
) -> Fit:
    """Fit a model to blocks of counts, and of labels if it is supervised (see `estep`)."""
    frequencies = census.term_counts / census.n_tokens
    if census.label_counts is not None:  # unlabelled items hold terms that training never sees
        frequencies = (census.term_counts + 1) / (census.term_counts + 1).sum()
    alpha, prior = _priors(census, n_facets, settings)
    shortlist = min(SHORTLIST_FACTOR * (sparsity.target_of(settings) or 0), n_facets)
    sweeps = Sweeps(shortlist=round(shortlist))
    model = Model(mstep.random_start(frequencies, n_facets, seed), alpha, sweeps=sweeps)
    schedule = Schedule(census, n_facets, settings, seed)
    trace: list[Pass] = []
    for number in progress.steps(range(1, settings.max_passes + 1)):
        plan = schedule.plan(number)
        omega, summary = _make_pass(items, model, plan, prior * frequencies)
        weight = model.entropic_weight
        trace.append(
            Pass(number, len(plan.batches), weight, summary.perplexity, summary.facets_per_item)
        )
        if number >= PLAIN_PASSES:
            weight = sparsity.steer(weight, summary.facets_per_item, settings)
        converged = weight == model.entropic_weight and _has_settled(trace, settings.tolerance)
        is_last = converged or number == settings.max_passes
        if plan.over_relaxed and not is_last:
            omega = mstep.step_beyond(model.omega, omega)
        model = replace(model, omega=omega, entropic_weight=weight)
        if converged:
            break
    model, summary = _finish(items, model, census.n_items, settings, seed)
    return Fit(model, summary, trace, converged, frequencies)


def _priors(census: Census, n_facets: int, settings: MpcaSettings) -> tuple[np.ndarray, float]:
    """α, and the weight of the prior on Ω.

    A label's facet cannot choose its items, and may have very few. So it is smoothed more, and a
    common label starts ahead of a rare one.
    """
    if census.label_counts is None:
        return np.full(n_facets, settings.alpha, np.float32), settings.term_prior or TERM_PRIOR
    sizes = np.maximum(census.label_counts, 1)
    alpha = (settings.alpha * sizes / sizes.mean()).astype(np.float32)
    return alpha, settings.term_prior or LABEL_PRIOR_PER_TERM * len(census.term_counts)


def _make_pass(
    items: Shards[Rows], model: Model, plan: Plan, prior: np.ndarray
) -> tuple[np.ndarray, Summary]:
    """Ω after an E-step and an M-step on each batch, and the summary of those E-steps."""
    summaries = []
    for batch in plan.batches:
        summary, expected = items.sum(e_step, model, batch, plan.levelling)
        summaries.append(summary)
        omega = mstep.estimate(expected, (batch.end - batch.start) * prior)
        if len(plan.batches) > 1:
            omega = mstep.step_halfway(model.omega, omega)
        model = replace(model, omega=omega)
    return model.omega, reduce(add, summaries)


def _has_settled(trace: list[Pass], tolerance: float) -> bool:
    """Whether perplexity has all but stopped moving, and is not just leaving the random start."""
    if len(trace) < LEVELLED_PASSES + 3:
        return False
    before, last = np.abs(np.diff(np.log([line.perplexity for line in trace[-3:]])))
    return bool(last < tolerance and last <= before < 2 * tolerance)


def _finish(
    items: Shards[Rows], model: Model, n_items: int, settings: MpcaSettings, seed: int
) -> tuple[Model, Summary]:
    target = sparsity.target_of(settings)
    if target is None:
        model = model.with_weight(settings.entropic_weight or 0.0)
    else:
        sample = Batch(0, CALIBRATION_ITEMS / n_items, seed, "calibration")
        model, summary = sparsity.calibrate(items, model, target, sample)
        if sample.end >= 1:
            return model, summary
    return model, items.sum(summarise, model)
