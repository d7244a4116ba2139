"""A named tree of subjects with scikit-learn's conventions, on threads in this process."""

import json
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mvlib.estimators.pages import TaggedPageEstimator
from mvlib.models.registry import TAXONOMY
from mvlib.report.content import Report
from mvlib.report.parts import snippets_by_id
from mvlib.report.taxonomy import outline, shape_of
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.taxonomy.nodes import nested

_DEFAULTS = TaxonomySettings()


@dataclass(eq=False, repr=False)
class Taxonomy(TaggedPageEstimator):
    """Sort a table of pages, or a list of texts, into a tree, by the text and any tags.

    Columns are found as `mvlib taxonomy` finds them, and given ids, the tree is the same.

    Parameters
    ----------
    n_top : nodes at the top level. None chooses a number from the data.
    encoder : as for `Clusterer`.
    random_state : the seed.
    n_jobs : threads. None uses every core; the result does not depend on it.
    The others are the settings of `mvlib taxonomy`.

    Attributes
    ----------
    labels_ : (n_pages,) each row's best leaf; -1 if it has no usable words or tags.
    nodes_ : a DataFrame of each node's parent, depth, name, size, terms and typical pages.
    """

    _kind = TAXONOMY
    _parameter_names: ClassVar = {"k": "n_top"}

    n_top: int | None = None
    _: KW_ONLY
    depth: int = _DEFAULTS.depth
    leaves: int | None = None
    leaves_per_page: int = _DEFAULTS.leaves_per_page

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to pages. Labels, as `y` or as a column, are never used."""
        self._snippets = snippets_by_id(self._fit_and_label(X)[0].examples)
        return self

    @property
    def nodes_(self) -> Any:
        return self.model_.groups.to_pandas().astype({"parent": "Int32"})

    def memberships(self, X: Any) -> sparse.csr_array:
        """Return the weights of each row's few leaves, with a column for each row of `nodes_`.

        A row sums to 1, or is empty.
        """
        return self._place(X).weights

    def to_json(self) -> str:
        """Return the tree, as in the command's taxonomy.json."""
        check_is_fitted(self)
        return json.dumps(nested(self.model_.groups), ensure_ascii=False, indent=2)

    def _summary(self) -> Report:
        nodes = self.model_.groups.to_pylist()
        subjects = outline(nodes, getattr(self, "_snippets", {}))
        n_pages = sum(branch.size for branch in subjects.branches if branch.depth == 1)
        return Report(f"A taxonomy of {n_pages:,} pages", {**shape_of(nodes)}, sections=[subjects])
