"""Multinomial PCA with scikit-learn's conventions, on threads in this process."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from mvlib.engine import Shards
from mvlib.engine.blocks import Rows, shard_matrices, stack
from mvlib.errors import MvlibError
from mvlib.estimators.base import Estimator
from mvlib.mpca import measures
from mvlib.mpca.counts import as_counts, content_keys
from mvlib.mpca.estep import EVERYTHING, infer, proportions
from mvlib.mpca.fit import Pass, fit_afresh
from mvlib.mpca.model import Model
from mvlib.report.content import Report, Table
from mvlib.report.notebook import ShowsSummary
from mvlib.settings.facets import MpcaSettings

TERMS_IN_SUMMARY = 8
_DEFAULTS = MpcaSettings()
# Where scikit-learn has its own name for a setting.
_PARAMETERS = {"k": "n_components", "max_passes": "max_iter", "tolerance": "tol"}


class MPCA(ShowsSummary, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Explain each row of counts as a mixture of a few facets.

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

    Attributes
    ----------
    components_ : (n_components, n_features) Ω. Each row sums to 1.
    classes_ : each facet's label, if supervised.
    entropic_weight_ : the λ that `transform` uses.
    facets_per_item_, effective_components_ : the paper's 2^H(m|d) and 2^H(p).
    perplexity_ : on the training rows, with the proportions that `transform` gives them.
    dead_facets_ : the facets that no training row belongs to.
    trace_, n_iter_, converged_ : a line per pass, their number, and whether `tol` was reached.
    """

    _stored_classes = (Model, Pass)

    def __init__(
        self,
        n_components: int | None = None,
        *,
        facets_per_item: float | Literal["off"] | None = _DEFAULTS.facets_per_item,
        entropic_weight: float | None = None,
        alpha: float = _DEFAULTS.alpha,
        term_prior: float | None = None,
        updates: str = _DEFAULTS.updates,
        max_iter: int = _DEFAULTS.max_passes,
        tol: float = _DEFAULTS.tolerance,
        supervised: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.facets_per_item = facets_per_item
        self.entropic_weight = entropic_weight
        self.alpha = alpha
        self.term_prior = term_prior
        self.updates = updates
        self.max_iter = max_iter
        self.tol = tol
        self.supervised = supervised
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to counts, (n_items, n_features).

        `y` is ignored unless supervised. Then it holds a label or a list of labels for each row, or
        is a 0/1 matrix (n_items, n_labels). Rows without a label are left out.
        """
        settings = self._settings()
        views = [self._counts(X, reset=True)]
        self.__dict__.pop("classes_", None)
        if self.supervised:
            self.classes_, labels = _label_matrix(y, views[0].shape[0])
            views.append(labels)
        found = fit_afresh(self._shard(*views)[0], settings, self._seed(), "n_components")

        self.model_ = found.model
        self.trace_ = tuple(found.trace)
        self.n_iter_ = len(found.trace)
        self.converged_ = found.converged
        self.perplexity_ = found.summary.perplexity
        self.facets_per_item_ = found.summary.facets_per_item
        self.effective_components_ = found.summary.effective_components
        self.dead_facets_ = np.flatnonzero(found.summary.n_members == 0)
        return self

    @property
    def components_(self) -> np.ndarray:
        return self.model_.omega.T

    @property
    def entropic_weight_(self) -> float:
        return self.model_.entropic_weight

    def transform(self, X: Any) -> np.ndarray:
        """Proportions, (n_items, n_components). A row of zeros gets the prior's mean."""
        return proportions(self.memberships(X), self.model_)

    def memberships(self, X: Any) -> sparse.csr_array:
        """The proportions as a sparse matrix, in which a row of zeros stays empty."""
        check_is_fitted(self)
        items, places = self._shard(self._counts(X, reset=False))
        return stack(items.collect(lambda block: infer(block.views[0], self.model_)))[places]

    def perplexity(self, X: Any) -> float:
        """Held-out perplexity: how well half of each row's tokens predict the other half."""
        check_is_fitted(self)
        items = self._shard(self._counts(X, reset=False))[0]
        found = measures.held_out_perplexity(items, self.model_, EVERYTHING, seed=0)
        if found is None:
            raise MvlibError("X has too few counts to hold any out. Give more rows.")
        return found

    def score(self, X: Any, y: Any = None) -> float:
        """Held-out log likelihood per token, for model selection. Higher is better."""
        return -float(np.log(self.perplexity(X)))

    @property
    def _n_features_out(self) -> int:
        return self.model_.n_facets

    def _summary(self) -> Report:
        """Columns are shown by name if X was a DataFrame, and otherwise by number."""
        columns = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        facets = getattr(self, "classes_", range(self.model_.n_facets))
        probable = measures.top_terms(self.model_.omega, TERMS_IN_SUMMARY)
        rows = [
            (str(facet), ", ".join(map(str, columns[terms])))
            for facet, terms in zip(facets, probable, strict=True)
        ]
        facts = {"Facets per item": self.facets_per_item_, "Perplexity": self.perplexity_}
        table = Table("Facets", ["Facet", "Most probable columns"], rows)
        return Report(f"{len(rows):,} facets", {**facts}, sections=[table])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.target_tags.required = self.supervised
        return tags

    def _settings(self) -> MpcaSettings:
        plain = {"facets_per_item": "off"} if self.facets_per_item is None else None
        return self._checked(MpcaSettings, plain, **_PARAMETERS)

    def _counts(self, X: Any, reset: bool) -> sparse.csr_array:
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float32)
        check_non_negative(X, "MPCA")
        return as_counts(X)

    def _shard(self, *views: sparse.csr_array) -> tuple[Shards[Rows], np.ndarray]:
        """In the order of their keys, so that not a bit depends on the order of the rows."""
        keys = content_keys(views[0])
        order = np.argsort(keys)
        items, places = shard_matrices(self._engine(), *(v[order] for v in views), keys=keys[order])
        return items, places[np.argsort(order)]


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
