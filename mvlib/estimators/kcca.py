"""Kernel CCA with scikit-learn's conventions, on threads in this process."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from mvlib.engine.blocks import Matrix, Rows, shard_matrices, stack
from mvlib.errors import MvlibError
from mvlib.estimators.base import Estimator
from mvlib.kcca.fit import fit_ranked
from mvlib.kcca.model import KCCA_CLASSES
from mvlib.report.content import Report, Table
from mvlib.report.notebook import ShowsSummary
from mvlib.settings.cluster import KccaSettings

_DEFAULTS = KccaSettings()
_FLOATS = [np.float64, np.float32]


class KCCA(ShowsSummary, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Find the directions in which a complete view X agrees with a view Y that may have gaps.

    Parameters
    ----------
    n_components : how many pairs of directions. Those beyond the views' rank are zero.
    kernel : "linear", "polynomial" (degree 2), "rbf" (of median width) or "graph".
    n_landmarks : per view. With at least as many as there are rows, the result is exact.
    landmarks : "uniform", "kmeans" or "pgso".
    regularization : the ridge, as a share of each view's top eigenvalue.
    completion : how missing rows of Y are filled: "graph", "laplacian", or "none" to skip them.
    random_state : the seed.
    n_jobs : threads. None uses every core; the result does not depend on it.

    Attributes
    ----------
    correlations_ : (n_components,) of the paired projections, falling, over up to 20,000 training
        rows that truly have Y. With several views in Y, the mean over them.
    """

    _stored_classes = KCCA_CLASSES

    def __init__(
        self,
        n_components: int = _DEFAULTS.n_components,
        *,
        kernel: str = _DEFAULTS.kernel,
        n_landmarks: int = _DEFAULTS.n_landmarks,
        landmarks: str = _DEFAULTS.landmarks,
        regularization: float = _DEFAULTS.regularization,
        completion: str = _DEFAULTS.completion,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.regularization = regularization
        self.completion = completion
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, Y: Any, mask: Any = None) -> Self:
        """Fit to X, (n_rows, n_features), and Y: a matrix, or a list of matrices for more views.

        A row of Y is missing if it is sparse and has no entries, if it is all NaN, or if `mask`,
        (n_rows,) or one per view, is False for it.
        """
        settings = self._checked(KccaSettings)
        if Y is None:
            raise MvlibError("KCCA requires y to be passed, but the target y is None: fit(X, Y).")
        main = self._main_view(X, reset=True, ensure_min_samples=2)
        others = _other_views(Y, mask, main.shape[0])
        shards, _ = shard_matrices(self._engine(), main, *others)
        self.model_, self.correlations_ = fit_ranked(shards, settings, self._seed())
        self.y_widths_ = tuple(view.shape[1] for view in others)
        return self

    def transform(self, X: Any, Y: Any = None, mask: Any = None) -> Any:
        """X's projections, (n_rows, n_components), which had variance 1 in training.

        Given Y too, a tuple of every view's. Missing rows are completed, or else NaN.
        """
        rows = self._rows(X, Y, mask)
        shards, places = shard_matrices(self._engine(), *rows.views)
        blocks = shards.collect(self.model_.project)
        variates = tuple(stack(view)[places] for view in zip(*blocks, strict=True))
        return variates[0] if Y is None else variates

    def fit_transform(self, X: Any, Y: Any = None, mask: Any = None) -> np.ndarray:
        """X's projections alone, as the next step of a pipeline expects."""
        return self.fit(X, Y, mask).transform(X)

    def correlate(self, X: Any, Y: Any, mask: Any = None) -> np.ndarray:
        """Each component's correlation on other rows: honest, if they were held out of the fit."""
        rows = self._rows(X, Y, mask)
        return self.model_.correlations(rows).mean(axis=0)

    def score(self, X: Any, Y: Any) -> float:
        """The mean of `correlate`, for model selection."""
        return float(self.correlate(X, Y).mean())

    @property
    def _n_features_out(self) -> int:
        return self.model_.n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _summary(self) -> Report:
        rows = list(enumerate(self.correlations_.tolist()))
        table = Table("Canonical correlations", ["Component", "Correlation"], rows)
        return Report(f"Kernel CCA of {self.model_.n_views} views", sections=[table])

    def _main_view(self, X: Any, **checks: Any) -> Matrix:
        return _canonical(validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, **checks))

    def _rows(self, X: Any, Y: Any, mask: Any) -> Rows:
        check_is_fitted(self)
        main = self._main_view(X, reset=False)
        others = [] if Y is None else _other_views(Y, mask, main.shape[0])
        if others and (widths := tuple(view.shape[1] for view in others)) != self.y_widths_:
            raise MvlibError(
                f"Y has {widths} columns by view, and had {self.y_widths_} in the fit."
            )
        return Rows(np.arange(main.shape[0]), (main, *others))


def _other_views(Y: Any, mask: Any, n_rows: int) -> list[Matrix]:
    several = isinstance(Y, list | tuple) and all(getattr(view, "ndim", 0) == 2 for view in Y)
    views = list(Y) if several else [Y]
    masks = np.asarray(np.ones(n_rows) if mask is None else mask, bool)
    if masks.shape not in ((n_rows,), (len(views), n_rows)):
        raise MvlibError(
            f"mask has shape {masks.shape}. It needs a flag for each of {n_rows} rows."
        )
    return list(map(_partial_view, views, np.broadcast_to(masks, (len(views), n_rows))))


def _partial_view(Y: Any, mask: np.ndarray) -> Matrix:
    view = check_array(
        Y, accept_sparse="csr", dtype=_FLOATS, ensure_2d=False, ensure_all_finite=False, copy=True
    )
    if view.shape[0] != len(mask):
        raise MvlibError(
            f"Y has {view.shape[0]:,} rows, and X has {len(mask):,}. They must pair up."
        )
    if sparse.issparse(view):
        view.data[np.repeat(~mask, np.diff(view.indptr))] = 0
        values = view.data
    else:
        view = view.reshape(len(mask), -1)
        view[~mask] = np.nan
        values = view[~np.isnan(view).all(axis=1)]
    if not np.isfinite(values).all():
        raise MvlibError("Y has NaN or infinity in a row that is otherwise present. Mask the row.")
    return _canonical(view)


def _canonical(view: Any) -> Matrix:
    if not sparse.issparse(view):
        return view
    view = sparse.csr_array(view, copy=True)
    view.sum_duplicates()
    view.eliminate_zeros()
    return view
