"""What every kind of model offers to the commands, the estimators and the Spark stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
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
from mvlib.models.history import History
from mvlib.models.matching import FIRST_FIT, Previous
from mvlib.models.registry import Kind
from mvlib.preprocess.chain import Corpus, Preprocessor
from mvlib.sources.columns import ColumnRoles
from mvlib.sources.pages import Pages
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
        return pc.if_else(self.group == UNASSIGNED, unplaced, "ok")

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
    placements: Shards[Any]  # of every page, block for block
    history: History | None  # for the next fit, if `Previous` had one
    examples: pa.Table  # (group, id, snippet) of each group's typical pages
    report_tables: Callable[[], dict[str, pa.Table]]  # computes those that only a report needs


@dataclass(frozen=True)
class PageModel(Model, ABC):
    """A model that sorts pages into groups: facets, clusters, or the nodes of a tree."""

    roles: ColumnRoles
    preprocessor: Preprocessor
    groups: pa.Table  # a row per group, with its id first, then `name`, `size` and `terms`

    @classmethod
    @abstractmethod
    def fit(cls, corpus: Corpus, settings: Any, previous: Previous = FIRST_FIT) -> Fitted:
        """Fit to a corpus, with the kind's settings."""

    @abstractmethod
    def place(self, pages: pa.Table) -> Placement:
        """Preprocess a table of pages, and find their groups."""

    @abstractmethod
    def evaluate(self, pages: Pages, placements: Shards[Any]) -> dict[str, Any]:
        """Count placed pages, and score them against any labels, for metrics.json."""

    @property
    def ids(self) -> np.ndarray:
        return self.groups[self.kind.group].to_numpy()

    def transform(self, pages: pa.Table) -> pa.Table:
        """Return a row of results for each page."""
        return self.place(pages).assignments(self.groups)

    def place_all(self, pages: Pages) -> Shards[Any]:
        return pages.shards.map(call_shared, self.place)

    def detail_rows(self) -> Callable[[Any], tuple[np.ndarray, pa.Table]]:
        """Return a function from a placement to the pages and columns of `kind.details`."""
        return partial(WeightedPlacement.memberships, groups=self.groups)

    def json_files(self) -> dict[str, Any]:
        """Return further files for a result, by name."""
        return {}

    def large_tables(self) -> dict[str, list[Callable[[], pa.Table]]]:
        """Return further tables for a result, each as functions that make its parts."""
        return {}
