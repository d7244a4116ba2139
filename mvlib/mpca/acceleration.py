"""The schedule of passes: how each departs from plain EM to converge sooner."""

from dataclasses import dataclass
from typing import NamedTuple

from mvlib.mpca.estep import ALL_ITEMS, BY_LENGTH, ItemStats, LengthWeights, Subset
from mvlib.settings.facets import MpcaSettings

MINI_BATCH_PASSES = 2
MAX_MINI_BATCHES = 8
# A mini-batch with fewer items per facet than this would starve some of them.
MIN_ITEMS_PER_FACET = 20
TEMPERED_PASSES = 4


class PassPlan(NamedTuple):
    """The settings of one pass over the items. The defaults give plain EM."""

    batches: tuple[Subset, ...] = (ALL_ITEMS,)  # the items behind each M-step
    length_weights: LengthWeights = BY_LENGTH
    over_relaxed: bool = False


@dataclass(frozen=True)
class PassSchedule:
    stats: ItemStats
    n_facets: int
    settings: MpcaSettings
    seed: int
    is_warm: bool  # a warm start, so there is no random start to move away from

    @property
    def min_passes(self) -> int:
        """The number of passes before which a flat perplexity does not show convergence."""
        return 3 if self.is_warm else TEMPERED_PASSES + 3

    def plan(self, number: int) -> PassPlan:
        """Return the plan for a pass. Passes are numbered from 1."""
        stats = self.stats
        # Labels leave little to search for, and a mini-batch would miss the rare ones.
        if self.settings.updates == "batch" or stats.label_counts is not None:
            return PassPlan()
        if self.is_warm:
            return PassPlan(over_relaxed=True)

        # Where a few items hold most tokens, as words do, those few would take a facet each while
        # hundreds of facets die. So all items start out equal, and gain their weight gradually.
        items_per_facet = stats.effective_items / self.n_facets
        n_tempered = min(TEMPERED_PASSES, self.settings.max_passes // 2)
        if items_per_facet < 1 and number <= n_tempered:
            weights = LengthWeights((number - 1) / n_tempered, stats.n_tokens / stats.n_items)
            return PassPlan(length_weights=weights, over_relaxed=True)

        # Early on, many rough steps beat one exact one.
        n = min(int(items_per_facet / MIN_ITEMS_PER_FACET), MAX_MINI_BATCHES)
        if n > 1 and number <= MINI_BATCH_PASSES:
            batches = (Subset(i / n, (i + 1) / n, self.seed, f"pass {number}") for i in range(n))
            return PassPlan(tuple(batches))
        return PassPlan(over_relaxed=True)
