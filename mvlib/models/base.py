"""What every kind of model offers to the commands, the estimators and the Spark stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.clustering.positions import UNASSIGNED
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.shards import call_shared
from mvlib.features.encoders import Encodings
from mvlib.features.familiarity import Familiarity
from mvlib.models.history import History
from mvlib.models.matching import FIRST_FIT, Previous
from mvlib.models.registry import Kind
from mvlib.preprocess.chain import Preprocessor
from mvlib.preprocess.copies import COPY_OF
from mvlib.preprocess.corpus import Corpus, Training, with_copies
from mvlib.preprocess.statuses import reasons_of
from mvlib.sources.columns import ColumnRoles
from mvlib.sources.pages import Pages
from mvlib.text.language import LANGUAGE
from mvlib.text.terms import Terms
from mvlib.utils.arrow import with_column
from mvlib.utils.ranking import ranked_cells


@dataclass(frozen=True)
class Model:
    """All that is needed to treat new input. Subclasses are `stored`; `files` saves them."""

    kind: ClassVar[Kind]
    parameters: dict[str, Any]  # the fit's settings
    metrics: dict[str, Any]  # what the fit measured

    @property
    def settings(self) -> Any:
        """The `parameters` as the kind's settings, in which only changed ones count as set."""
        defaults = self.kind.settings().model_dump()
        changed = {n: value for n, value in self.parameters.items() if value != defaults[n]}
        return self.kind.settings.model_construct(**changed)


@dataclass(frozen=True)
class Placement(Rows, ABC):
    """Where a model puts a block of pages. Its methods take the model's table of `groups`."""

    group: np.ndarray  # each page's best group, as a row of that table, or UNASSIGNED
    # Of new pages: 1, or less for one that is unlike the fit's.
    familiarity: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def is_unlike_fit(self) -> np.ndarray:
        """Whether each page is unfamiliar, or else has words of which the model knows none."""
        return np.zeros(len(self), bool) if self.familiarity is None else self.familiarity < 1

    @abstractmethod
    def assignments(self, groups: pa.Table) -> pa.Table:
        """Return the result columns of the table with a row per page."""

    def exported(self, groups: pa.Table) -> pa.Table:
        """Return the columns that `--export` adds to the user's rows."""
        return self.assignments(groups)

    def ids(self, groups: pa.Table) -> np.ndarray:
        """Return the id of each page's group, or UNASSIGNED."""
        return np.append(groups.column(0).to_numpy(), np.int32(UNASSIGNED))[self.group]

    def statuses(self, unplaced: str = "no usable words or tags") -> pa.Array:
        return pc.if_else(
            self.group == UNASSIGNED, unplaced, pc.if_else(self.is_unlike_fit, "unfamiliar", "ok")
        )

    def of_group(self, values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Look up each page's group among one value per group; null if the page has none."""
        return values.take(pa.array(self.group, mask=self.group == UNASSIGNED))


@dataclass(frozen=True)
class WeightedPlacement(Placement):
    """A placement in which a page may belong to several groups."""

    weights: sparse.csr_array  # (n_pages, n_groups); a row sums to 1, or is empty

    def memberships(self, groups: pa.Table) -> tuple[np.ndarray, pa.Table]:
        pages, members, weights = ranked_cells(self.weights)
        return pages, groups.select([0]).take(members).append_column("weight", [weights])

    def best_weights(self) -> pa.Array:
        return pa.array(self.weights.max(axis=1).toarray().ravel(), mask=self.group == UNASSIGNED)


class Fitted(NamedTuple):
    """A new model, with what its fit knows of the corpus. Only the model is saved as a file."""

    model: Any
    placed: Shards[tuple[pa.Table, Any]]  # every page, preprocessed, and its placement
    history: History | None  # for the next fit, if `Previous` had one
    examples: pa.Table  # (group, id, snippet) of each group's typical pages
    report_tables: Callable[[], dict[str, pa.Table]]  # computes those that only a report needs
    encodings: Encodings | None = None  # for the next fit, if this one had an encoder


@dataclass(frozen=True)
class PageModel(Model, ABC):
    """A model that sorts pages into groups: facets, clusters, or the nodes of a tree."""

    roles: ColumnRoles
    preprocessor: Preprocessor
    groups: pa.Table  # a row per group, with its id first, then `name`, `size` and `terms`
    familiarity: Familiarity | None  # None if the fit had no text

    @classmethod
    @abstractmethod
    def fit(cls, corpus: Corpus, settings: Any, previous: Previous = FIRST_FIT) -> Fitted:
        """Fit to a corpus, with the kind's settings."""

    @abstractmethod
    def find_groups(self, cleaned: pa.Table) -> Placement:
        """Place a table of preprocessed pages."""

    @abstractmethod
    def evaluate(self, pages: Pages, placed: Shards[tuple[pa.Table, Any]]) -> dict[str, Any]:
        """Count placed pages, and score them against any labels, for metrics.json."""

    @property
    def ids(self) -> np.ndarray:
        return self.groups[self.kind.group].to_numpy()

    def place(self, pages: pa.Table) -> Placement:
        """Preprocess a table of new pages, and place them."""
        return self.place_cleaned(self.preprocessor(pages))

    def place_cleaned(self, cleaned: pa.Table) -> Placement:
        """Find the groups of new pages that have been preprocessed, and how familiar they are."""
        placement = self.find_groups(cleaned)
        if not self.familiarity:
            return placement
        return replace(placement, familiarity=self.familiarity(cleaned, placement.group))

    def transform(self, pages: pa.Table) -> pa.Table:
        """Return a row of results for each new page."""
        cleaned = self.preprocessor(pages)
        return with_findings(self.place_cleaned(cleaned).assignments(self.groups), cleaned)

    def place_all(self, pages: Pages) -> tuple[Shards[tuple[pa.Table, Any]], dict[str, Any]]:
        """Return all new pages, preprocessed, with their placements; and counts of them."""
        cleaned = pages.shards.map(call_shared, self.preprocessor)
        cleaned, counts = with_copies(cleaned, pages.n_pages, self.settings.learns_from)
        placements = cleaned.map(call_shared, self.place_cleaned)
        if self.familiarity:
            n_unfamiliar, n_unknown = placements.sum(_count_unlike_fit)
            counts["unfamiliar_pages"] = n_unfamiliar
            counts["unfamiliar_share"] = n_unfamiliar / pages.n_pages
            counts["unknown_share"] = n_unknown / pages.n_pages
        return cleaned.zip(placements), counts

    def detail_rows(self) -> Callable[[Any], tuple[np.ndarray, pa.Table]]:
        """Return a function from a placement to the pages and columns of `kind.details`."""
        return partial(WeightedPlacement.memberships, groups=self.groups)

    def json_files(self) -> dict[str, Any]:
        """Return further files for a result, by name."""
        return {}

    def large_tables(self) -> dict[str, list[Callable[[], pa.Table]]]:
        """Return further tables for a result, each as functions that make its parts."""
        return {}


def with_findings(results: pa.Table, cleaned: pa.Table) -> pa.Table:
    """Add to each page's results what preprocessing found: its status, language and original."""
    results = with_column(results, "status", pc.coalesce(reasons_of(cleaned), results["status"]))
    for name, column in ("language", LANGUAGE), ("copy_of", COPY_OF):
        if column in cleaned.column_names:
            results = results.append_column(name, cleaned[column])
    return results


def _count_unlike_fit(placement: Placement) -> tuple[int, int]:
    """Count such pages that have a group, and those that have none."""
    is_placed = placement.group[placement.is_unlike_fit] != UNASSIGNED
    return int(is_placed.sum()), int((~is_placed).sum())


def fit_familiarity(
    training: Training, placements: Shards[Any], terms: Terms, n_groups: int
) -> Familiarity | None:
    """Learn what is familiar from the placements of all of a corpus's pages."""
    placed = training.cleaned.zip(placements)
    learnt = training.pages.zip(training.only_learnt(placements))
    languages = training.counts["languages"]
    return Familiarity.fit(placed, learnt, training.n_pages, terms, languages, n_groups)
