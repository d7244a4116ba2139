"""The fit loop. Each step broadcasts Ω and gets back one Ω's worth of expected counts."""

import math
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from mvlib import progress
from mvlib.engine import Engine, Shards
from mvlib.engine.capacity import check_memory
from mvlib.engine.checkpoints import NO_CHECKPOINTS, Checkpoints
from mvlib.engine.sums import add
from mvlib.errors import MvlibError
from mvlib.mpca import mstep, sparsity
from mvlib.mpca.acceleration import PassPlan, PassSchedule
from mvlib.mpca.estep import ItemStats, Subset, Summary, count_items, e_step, summarise
from mvlib.mpca.items import Items
from mvlib.mpca.kernels import Sweeps
from mvlib.mpca.model import TopicModel
from mvlib.settings.facets import MpcaSettings
from mvlib.utils.packing import stored

TERM_PRIOR = 2.0  # the paper's
# Much more than this, and the prior drowns labels that seldom come alone.
LABEL_PRIOR_PER_TERM = 0.2
# The entropic prior starts after this many passes.
PLAIN_PASSES = 2
# An item that is to end with N facets chooses them among its best N times this.
SHORTLIST_FACTOR = 16
BYTES_PER_PROBABILITY = 4
CALIBRATION_ITEMS = 20_000


@stored
class Pass:
    """One line of the training trace, with figures measured in that pass's E-steps."""

    number: int
    m_steps: int
    entropic_weight: float
    perplexity: float
    facets_per_item: float


@stored
class FitState:
    """The state that a fit carries from one pass to the next."""

    model: TopicModel
    trace: tuple[Pass, ...] = ()
    converged: bool = False


class MpcaFit(NamedTuple):
    model: TopicModel
    summary: Summary  # of the training items, given to the finished model as new ones
    trace: list[Pass]
    converged: bool
    frequencies: np.ndarray  # f, (n_terms,)


def default_facets(n_items: int) -> int:
    """Return √(n / 2), from 2 to 200: few enough facets to read, each with many members."""
    return min(max(round(math.sqrt(n_items / 2)), 2), 200)


def item_stats(items: Shards[Items]) -> ItemStats:
    stats = items.sum(count_items)
    if not stats.n_items:
        raise MvlibError("There is nothing to fit: no item has any counts. Give more text.")
    return stats


def check_capacity(engine: Engine, n_terms: int, n_facets: int) -> None:
    check_memory(
        engine,
        BYTES_PER_PROBABILITY * n_terms * n_facets,
        f"{n_facets:,} facets of {n_terms:,} terms",
        lambda share: f"Lower -k to {int(share * n_facets):,}, keep fewer terms",
    )


def fit_mpca(
    items: Shards[Items],
    stats: ItemStats,
    n_facets: int,
    settings: MpcaSettings,
    seed: int,
    start: TopicModel | None = None,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> MpcaFit:
    """Fit a model to blocks of counts, and of labels if it is supervised (see `estep`).

    `start` is an earlier model over the same terms, with any number of facets.
    """
    frequencies = stats.term_counts / stats.n_tokens
    if stats.label_counts is not None:  # unlabelled items hold terms that training never sees
        frequencies = (stats.term_counts + 1) / (stats.term_counts + 1).sum()
    alpha, prior = _priors(stats, n_facets, settings)
    # Facets that join an earlier model need the whole schedule to find their place.
    is_warm = start is not None and start.n_facets >= n_facets
    schedule = PassSchedule(stats, n_facets, settings, seed, is_warm)

    state = checkpoints.load("passes")
    if state is None:
        omega = mstep.random_start(frequencies, n_facets, seed)
        if start:
            omega[:, : start.n_facets] = largest_facets(items, start, n_facets)
        target = settings.target
        weight = start.entropic_weight if start and is_warm and target else 0.0
        sweeps = Sweeps(shortlist=round(min(SHORTLIST_FACTOR * (target or 0), n_facets)))
        state = FitState(TopicModel(omega, alpha, weight, sweeps))
    for _ in progress.steps(range(len(state.trace), settings.max_passes)):
        if state.converged:
            break
        state = _advance(items, state, schedule, prior * frequencies)
        checkpoints.save_if_due("passes", state)
    checkpoints.save("passes", state)
    model, summary = _finish(items, state.model, stats.n_items, settings, seed)
    return MpcaFit(model, summary, list(state.trace), state.converged, frequencies)


def reindex_terms(model: TopicModel, old_terms: np.ndarray, stats: ItemStats) -> TopicModel:
    """Return the model over today's terms. `old_terms` has each one's old number, or -1.

    A new term is as likely in every facet as in the corpus, so it starts out favouring none.
    """
    frequencies = (stats.term_counts / stats.n_tokens).astype(np.float32)
    omega = np.where(old_terms[:, None] < 0, frequencies[:, None], model.omega[old_terms])
    return replace(model, omega=mstep.normalise(omega))


def largest_facets(items: Shards[Items], model: TopicModel, n_facets: int) -> np.ndarray:
    """Return the columns of Ω, or the `n_facets` of them with most weight in these items."""
    if model.n_facets <= n_facets:
        return model.omega
    return model.omega[:, np.argsort(-items.sum(summarise, model).sizes, kind="stable")[:n_facets]]


def _advance(
    items: Shards[Items], state: FitState, schedule: PassSchedule, prior: np.ndarray
) -> FitState:
    """Make one pass over the items, and return the new state."""
    model, number, settings = state.model, len(state.trace) + 1, schedule.settings
    plan, weight = schedule.plan(number), model.entropic_weight
    omega, summary = _make_pass(items, model, plan, prior)
    line = Pass(number, len(plan.batches), weight, summary.perplexity, summary.facets_per_item)
    trace = (*state.trace, line)
    if number >= PLAIN_PASSES:
        weight = sparsity.next_weight(weight, summary.facets_per_item, settings)
    may_stop = weight == model.entropic_weight and number >= schedule.min_passes
    converged = may_stop and _has_converged(trace, settings.tolerance)
    if plan.over_relaxed and not converged and number < settings.max_passes:
        omega = mstep.over_relax(model.omega, omega)
    return FitState(replace(model, omega=omega, entropic_weight=weight), trace, converged)


def _priors(stats: ItemStats, n_facets: int, settings: MpcaSettings) -> tuple[np.ndarray, float]:
    """Return α, (n_facets,), and the weight of the prior on Ω.

    A label's facet cannot choose its items, and may have very few. So it is smoothed more, and a
    common label starts ahead of a rare one.
    """
    if stats.label_counts is None:
        return np.full(n_facets, settings.alpha, np.float32), settings.term_prior or TERM_PRIOR
    sizes = np.maximum(stats.label_counts, 1)
    alpha = (settings.alpha * sizes / sizes.mean()).astype(np.float32)
    return alpha, settings.term_prior or LABEL_PRIOR_PER_TERM * len(stats.term_counts)


def _make_pass(
    items: Shards[Items], model: TopicModel, plan: PassPlan, prior: np.ndarray
) -> tuple[np.ndarray, Summary]:
    """Run an E-step and an M-step on each batch. Return Ω and the summary of the E-steps."""
    summaries = []
    for batch in plan.batches:
        summary, expected = items.sum(e_step, model, batch, plan.length_weights)
        summaries.append(summary)
        omega = mstep.estimate(expected, (batch.end - batch.start) * prior)
        if len(plan.batches) > 1:
            omega = mstep.step_halfway(model.omega, omega)
        model = replace(model, omega=omega)
    return model.omega, reduce(add, summaries)


def _has_converged(trace: tuple[Pass, ...], tolerance: float) -> bool:
    """Return whether perplexity has almost stopped changing, and is not speeding up."""
    before, last = np.abs(np.diff(np.log([line.perplexity for line in trace[-3:]])))
    return bool(last < tolerance and last <= before < 2 * tolerance)


def _finish(
    items: Shards[Items], model: TopicModel, n_items: int, settings: MpcaSettings, seed: int
) -> tuple[TopicModel, Summary]:
    target = settings.target
    if target is None:
        model = model.with_weight(settings.entropic_weight or 0.0)
    else:
        sample = Subset(0, CALIBRATION_ITEMS / n_items, seed, "calibration")
        model, summary = sparsity.calibrate(items, model, target, sample)
        if sample.end >= 1:
            return model, summary
    return model, items.sum(summarise, model)
