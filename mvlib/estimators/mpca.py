"""Multinomial PCA with scikit-learn's conventions, on threads in this process."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mvlib.engine import Shards
from mvlib.engine.blocks import shard_rows, stack_rows
from mvlib.errors import MvlibError
from mvlib.estimators.pages import PageEstimator
from mvlib.models.facet_tables import FacetPlacement
from mvlib.models.facets import FacetModel
from mvlib.models.registry import FACETS
from mvlib.mpca import measures
from mvlib.mpca.estep import ALL_ITEMS, proportions
from mvlib.mpca.fit import Pass
from mvlib.mpca.items import Items, as_counts, content_keys
from mvlib.report.content import Report
from mvlib.settings.facets import MpcaSettings

_DEFAULTS = MpcaSettings()


@dataclass(eq=False, repr=False)
class MPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PageEstimator):
    """Explain each text, page or row of counts as a mixture of a few facets.

    Parameters
    ----------
    n_components : the number of facets K. None chooses it from the number of rows.
    facets_per_item : a ceiling on the mean effective facets of a row. None is the plain model.
    entropic_weight : the entropic prior's weight λ per token; overrides `facets_per_item`.
    alpha, term_prior : the priors m ~ Dirichlet(alpha) and Ω_k ~ Dirichlet(term_prior * f).
        None is the paper's 2, or n_features / 5 if supervised.
    updates : "accelerated" (mini-batches, then over-relaxed steps) or "batch" (plain EM).
    max_iter, tol : stop after this many passes, or once perplexity changes by less than `tol`.
    supervised : learn one facet per label of `y`, in place of `n_components` facets.
    random_state : the seed. The order of the rows and `n_jobs` do not change the result.
    n_jobs : threads. None uses every core.
    text_column, max_terms, language, stop_words : for text, as in `mvlib facets`.

    Attributes
    ----------
    components_ : (n_components, n_features) Ω. Each row sums to 1.
    facets_ : a DataFrame of each facet's id, name, size and terms, in the order of the components.
    vocabulary_ : the term of each column of `components_`; None if the counts had no names.
    classes_ : each facet's label, if supervised.
    entropic_weight_ : the λ that `transform` uses.
    facets_per_item_, effective_components_ : the paper's 2^H(m|d) and 2^H(p).
    perplexity_ : on the training rows, with the proportions that `transform` gives them.
    dead_facets_ : the facets that no training row belongs to.
    trace_, n_iter_, converged_ : a line per pass, their number, and whether `tol` was reached.
    """

    _kind = FACETS
    _parameter_names: ClassVar = {"k": "n_components", "max_passes": "max_iter", "tolerance": "tol"}

    n_components: int | None = None
    _: KW_ONLY
    facets_per_item: float | Literal["off"] | None = _DEFAULTS.facets_per_item
    entropic_weight: float | None = None
    alpha: float = _DEFAULTS.alpha
    term_prior: float | None = None
    updates: str = _DEFAULTS.updates
    max_iter: int = _DEFAULTS.max_passes
    tol: float = _DEFAULTS.tolerance
    supervised: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to texts, a table of pages, or counts of shape (n_items, n_features).

        `y` is ignored unless supervised. Then it holds a label or a list of labels for each row, or
        is a 0/1 matrix (n_items, n_labels); a table of pages may have its own. Rows without a label
        are left out.
        """
        k, wanted = None if self.supervised else self.n_components, self.facets_per_item
        settings = self._settings(k=k, facets_per_item="off" if wanted is None else wanted)
        for name in "classes_", "feature_names_in_", "n_features_in_":
            self.__dict__.pop(name, None)
        X = [*X] if isinstance(X, Iterator) else X
        counts = None if _holds_text(X) else self._counts(X, reset=True)
        classes, marks, names, lists = np.zeros(0), None, [], None
        if self.supervised and not (y is None and counts is None):
            classes, marks = _label_matrix(y, len(X) if counts is None else counts.shape[0])
            names = classes.astype(str).tolist()
            lists = pa.ListArray.from_arrays(marks.indptr, pa.array(names).take(marks.indices))
        if counts is None:
            self._fit_pages(X, settings, lists, labels=names)
        else:
            items, terms = self._shard(counts, marks)[0], [*getattr(self, "feature_names_in_", [])]
            with self._errors_naming_parameters():
                self._adopt(FacetModel.fit_matrix(items, settings, terms, names))
        if names:
            self.classes_ = classes  # as they were given, which may be numbers
        return self

    @property
    def components_(self) -> np.ndarray:
        return self.model_.topics.omega.T

    @property
    def entropic_weight_(self) -> float:
        return self.model_.topics.entropic_weight

    @property
    def facets_(self) -> pd.DataFrame:
        return self.model_.groups.to_pandas()

    @property
    def vocabulary_(self) -> list[str] | None:
        return self.model_.terms and self.model_.terms.names

    def transform(self, X: Any) -> np.ndarray:
        """Return the proportions, (n_items, n_components). An empty row gets the prior's mean."""
        return proportions(self.memberships(X), self.model_.topics)

    def memberships(self, X: Any) -> sparse.csr_array:
        """Return the proportions as a sparse matrix, in which an empty row stays empty."""
        return self._place(X).weights

    def perplexity(self, X: Any) -> float:
        """Measure how well half of each row's tokens predict the other half. Lower is better."""
        items, _ = self._shard(self._new_counts(X))
        found = measures.held_out_perplexity(items, self.model_.topics, ALL_ITEMS, seed=0)
        if found is None:
            raise MvlibError("X has too few counts to hold any out. Give more rows.")
        return found

    def score(self, X: Any, y: Any = None) -> float:
        """Return the held-out log likelihood per token, for model selection. Higher is better."""
        return -float(np.log(self.perplexity(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.target_tags.required = self.supervised
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.model_.topics.n_facets

    def _adopt(self, model: Any) -> None:
        self.model_, measured = model, model.metrics.get
        if model.takes_counts:
            self.n_features_in_ = len(model.topics.omega)
            if model.terms:  # so that a table with other columns is refused
                self.__dict__.setdefault("feature_names_in_", np.array(model.terms.names, object))
        self.converged_, self.perplexity_ = measured("converged"), measured("perplexity")
        self.facets_per_item_ = measured("facets_per_item")
        self.effective_components_ = measured("effective_components")
        self.trace_ = tuple(Pass(**line) for line in model.metrics.get("trace", []))
        self.n_iter_ = len(self.trace_)
        self.dead_facets_ = np.flatnonzero(model.groups["n_members"].to_numpy() == 0)
        if model.settings.supervised:
            self.classes_ = np.array(model.groups["name"].to_pylist())

    def _place(self, X: Any) -> FacetPlacement:
        items, places = self._shard(self._new_counts(X))
        return stack_rows(items.collect(FacetPlacement.of, self.model_.topics))[places]

    def _new_counts(self, X: Any) -> sparse.csr_array:
        check_is_fitted(self)
        if not self.model_.takes_counts or _holds_text(X):
            return self._by_chunks(X, "count").counts
        return self._counts(X, reset=False)

    def _counts(self, X: Any, reset: bool) -> sparse.csr_array:
        checks = {"accept_sparse": "csr", "dtype": np.float32, "ensure_non_negative": True}
        return as_counts(validate_data(self, X, reset=reset, **checks))

    def _shard(self, counts: sparse.csr_array, labels: Any = None) -> tuple[Shards[Items], Any]:
        """Shard in the order of the keys, so that no bit depends on the order of the rows."""
        order = np.argsort(keys := content_keys(counts))
        items, places = shard_rows(self._engine(), Items(keys, counts, labels)[order])
        return items, places[np.argsort(order)]

    def _summary(self) -> Report:
        facts = {"Facets per item": self.facets_per_item_, "Perplexity": self.perplexity_}
        return replace(super()._summary(), facts={title: n for title, n in facts.items() if n})


def _holds_text(X: Any) -> bool:
    """Tell strings, and tables with a column of them, from counts."""
    if isinstance(X, pa.Table | pa.RecordBatch):
        return not all(pa.types.is_primitive(kind) for kind in X.schema.types)
    if isinstance(X, pd.DataFrame):
        return any(_holds_text(column) for _, column in X.select_dtypes(exclude="number").items())
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    if is_flat and len(X):
        return any(isinstance(first, str | None) for cell in X for first in np.ravel(cell)[:1])
    return is_flat or isinstance(X, str | Iterator | pa.Array | pa.ChunkedArray)


def _label_matrix(y: Any, n_items: int) -> tuple[np.ndarray, sparse.csr_array]:
    if y is None:
        raise MvlibError("A supervised MPCA needs y, the labels of each row: fit(X, y).")
    if sparse.issparse(y) or _is_indicator(y):
        classes = np.array(list(getattr(y, "columns", range(np.shape(y)[1]))))
        y = y if sparse.issparse(y) else np.asarray(y, np.float32)
    else:
        binarizer = MultiLabelBinarizer(sparse_output=True)
        y = binarizer.fit_transform(map(_labels_in, y.to_numpy() if hasattr(y, "columns") else y))
        classes = np.array(binarizer.classes_.tolist())
    labels = as_counts(y)
    if labels.shape[0] != n_items or not labels.nnz:
        raise MvlibError(
            f"y has {labels.shape[0]:,} rows and {labels.nnz:,} labels. It needs a row for each of "
            f"X's {n_items:,}, and at least one label."
        )
    return classes, labels


def _is_indicator(y: Any) -> bool:
    cells = np.asarray(y, object)
    return cells.ndim == 2 and cells.shape[1] > 1 and all(cell in (0, 1) for cell in cells.flat)


def _labels_in(cell: Any) -> list[Any]:
    labels = cell if pd.api.types.is_list_like(cell) else [cell]
    return [label for label in labels if pd.notna(label) and label != ""]
