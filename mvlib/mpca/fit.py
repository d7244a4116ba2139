"""The fit loop. Each step broadcasts Ω and gets back one Ω's worth of expected counts."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from mvlib import progress
from mvlib.engine import Engine, Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.sums import add
from mvlib.errors import MvlibError
from mvlib.lineage import NO_LINEAGE, Checkpoints, steady
from mvlib.mpca import mstep, sparsity
from mvlib.mpca.capacity import check_capacity
from mvlib.mpca.estep import Batch, Census, Summary, count_items, e_step, summarise
from mvlib.mpca.kernels import Sweeps
from mvlib.mpca.model import Model
from mvlib.mpca.schedule import Plan, Schedule
from mvlib.mpca.succession import largest_facets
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


@dataclass(frozen=True)
class State:
    """All that a fit carries from one pass to the next."""

    model: Model
    trace: tuple[Pass, ...] = ()
    converged: bool = False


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


def count_facets(
    engine: Engine, census: Census, k: int | None, k_name: str, start: Model | None = None
) -> int:
    """One per label, or else `k`, which the user knows as `k_name`. Refuses too many for memory."""
    n_labels = 0 if census.label_counts is None else len(census.label_counts)
    inherited = start.n_facets if start else None
    n_facets = n_labels or k or steady(default_facets(census.n_items), inherited)
    check_capacity(engine, len(census.term_counts), n_facets, k_name)
    return n_facets


def fit_afresh(items: Shards[Rows], settings: MpcaSettings, seed: int, k_name: str) -> Fit:
    census = take_census(items)
    n_facets = count_facets(items.engine, census, settings.k, k_name)
    return fit(items, census, n_facets, settings, seed)


def fit(
    items: Shards[Rows],
    census: Census,
    n_facets: int,
    settings: MpcaSettings,
    seed: int,
    start: Model | None = None,
    checkpoints: Checkpoints = NO_LINEAGE.checkpoints,
) -> Fit:
    """Fit a model to blocks of counts, and of labels if it is supervised (see `estep`).

    `start` is an earlier model over the same terms, with any number of facets.
    """
    frequencies = census.term_counts / census.n_tokens
    if census.label_counts is not None:  # unlabelled items hold terms that training never sees
        frequencies = (census.term_counts + 1) / (census.term_counts + 1).sum()
    alpha, prior = _priors(census, n_facets, settings)
    # Facets that join an earlier model need the whole schedule to find their place.
    is_warm = start is not None and start.n_facets >= n_facets
    schedule = Schedule(census, n_facets, settings, seed, is_warm)

    state = checkpoints.load("passes")
    if state is None:
        omega = mstep.random_start(frequencies, n_facets, seed)
        if start:
            omega[:, : start.n_facets] = largest_facets(items, start, n_facets)
        target = sparsity.target_of(settings)
        weight = start.entropic_weight if start and is_warm and target else 0.0
        sweeps = Sweeps(shortlist=round(min(SHORTLIST_FACTOR * (target or 0), n_facets)))
        state = State(Model(omega, alpha, weight, sweeps))
    for _ in progress.steps(range(len(state.trace), settings.max_passes)):
        if state.converged:
            break
        state = _advance(items, state, schedule, prior * frequencies, settings)
        checkpoints.save_if_due("passes", state)
    checkpoints.save("passes", state)
    model, summary = _finish(items, state.model, census.n_items, settings, seed)
    return Fit(model, summary, list(state.trace), state.converged, frequencies)


def _advance(
    items: Shards[Rows], state: State, schedule: Schedule, prior: np.ndarray, settings: MpcaSettings
) -> State:
    """One pass over the items."""
    model, number = state.model, len(state.trace) + 1
    plan, weight = schedule.plan(number), model.entropic_weight
    omega, summary = _make_pass(items, model, plan, prior)
    line = Pass(number, len(plan.batches), weight, summary.perplexity, summary.facets_per_item)
    trace = (*state.trace, line)
    if number >= PLAIN_PASSES:
        weight = sparsity.steer(weight, summary.facets_per_item, settings)
    may_stop = weight == model.entropic_weight and number >= schedule.min_passes
    converged = may_stop and _has_settled(trace, settings.tolerance)
    if plan.over_relaxed and not converged and number < settings.max_passes:
        omega = mstep.step_beyond(model.omega, omega)
    return State(replace(model, omega=omega, entropic_weight=weight), trace, converged)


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


def _has_settled(trace: tuple[Pass, ...], tolerance: float) -> bool:
    """Whether perplexity has all but stopped moving, and is not gathering speed."""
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
