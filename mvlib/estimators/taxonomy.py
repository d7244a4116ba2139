"""A named tree of subjects with scikit-learn's conventions, on threads in this process."""

import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mvlib.corpus.pages import pages_from_table
from mvlib.estimators.clusterer import PageEstimator
from mvlib.report.content import Report
from mvlib.report.taxonomy import outline, shape_of
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.settings.terms import TermSettings
from mvlib.taxonomy.model import MODEL_CLASSES, best_leaves, fit_taxonomy
from mvlib.taxonomy.nodes import Node, nested, nodes_table

_DEFAULTS = TaxonomySettings()
_TERM_DEFAULTS = TermSettings()


class Taxonomy(PageEstimator):
    """Sort a pandas or Arrow table of pages into a tree, by its text and whatever tags it has.

    Columns are found as `mvlib taxonomy` finds them, and given ids, the tree is the same.

    Parameters
    ----------
    n_top : nodes at the top level. None chooses a number from the data.
    random_state : the seed.
    n_jobs : threads. None uses every core; the result does not depend on it.
    The others are the settings of `mvlib taxonomy`.

    Attributes
    ----------
    labels_ : (n_pages,) each row's best leaf; -1 if it has no usable words or tags.
    nodes_ : a DataFrame of each node's parent, depth, name, size, terms and typical pages.
    """

    _stored_classes = MODEL_CLASSES

    def __init__(
        self,
        n_top: int | None = None,
        *,
        depth: int = _DEFAULTS.depth,
        leaves: int | None = None,
        leaves_per_page: int = _DEFAULTS.leaves_per_page,
        text_column: str | Sequence[str] = (),
        tags_column: str | None = None,
        weighting: str = _DEFAULTS.weighting,
        views: Sequence[str] = (),
        vectors: str | None = None,
        drop_tags: Sequence[str] = (),
        max_terms: int = _TERM_DEFAULTS.max_terms,
        language: str = _TERM_DEFAULTS.language,
        stop_words: Sequence[str] = (),
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_top = n_top
        self.depth = depth
        self.leaves = leaves
        self.leaves_per_page = leaves_per_page
        self.text_column = text_column
        self.tags_column = tags_column
        self.weighting = weighting
        self.views = views
        self.vectors = vectors
        self.drop_tags = drop_tags
        self.max_terms = max_terms
        self.language = language
        self.stop_words = stop_words
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to a table of pages. Labels, as `y` or as a column, are never used."""
        settings, terms = self._checked(TaxonomySettings, k="n_top"), self._checked(TermSettings)
        pages = pages_from_table(self._engine(), X, self._source(), settings.columns)
        self.model_, nodes, corpus = fit_taxonomy(pages.shards, settings, terms, self._seed())
        self._records = tuple(map(tuple, nodes))  # as they come back from a saved file
        self.labels_ = best_leaves(self._in_order_of(X, corpus.placed), self.model_.tree)
        return self

    @property
    def nodes_(self) -> Any:
        return nodes_table(self._nodes()).to_pandas().astype({"parent": "Int32"})

    def predict(self, X: Any) -> np.ndarray:
        """Each row's best leaf, tagged or not."""
        return best_leaves(self._positions(X), self.model_.tree)

    def memberships(self, X: Any) -> sparse.csr_array:
        """(n_pages, n_nodes) weights of each row's few leaves. They sum to 1, if there are any."""
        positions = self._positions(X)
        return self.model_.memberships(positions).sorted_indices()

    def to_json(self) -> str:
        """The tree, as in the command's taxonomy.json."""
        check_is_fitted(self)
        return json.dumps(nested(self._nodes()), ensure_ascii=False, indent=2)

    def _nodes(self) -> list[Node]:
        return [Node._make(record) for record in self._records]

    def _summary(self) -> Report:
        title = f"A taxonomy of {len(self.labels_):,} pages"
        return Report(title, {**shape_of(self.model_.tree)}, sections=[outline(self._nodes())])
