"""Kernel CCA with scikit-learn's conventions, on threads in this process."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from mvlib.engine.blocks import shard_rows, stack_rows
from mvlib.engine.keys import hash_integers
from mvlib.errors import MvlibError
from mvlib.estimators.base import Estimator
from mvlib.kcca.views import MAIN, Views, sides_of
from mvlib.models.kcca import KccaModel, named_views
from mvlib.models.registry import KERNEL_CCA
from mvlib.report.content import Report, Table
from mvlib.settings.cluster import KccaSettings
from mvlib.utils.matrices import Matrix

_DEFAULTS = KccaSettings()
_FLOATS = [np.float64, np.float32]


@dataclass(eq=False, repr=False)
class KCCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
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

    _kind = KERNEL_CCA

    n_components: int = _DEFAULTS.n_components
    _: KW_ONLY
    kernel: str = _DEFAULTS.kernel
    n_landmarks: int = _DEFAULTS.n_landmarks
    landmarks: str = _DEFAULTS.landmarks
    regularization: float = _DEFAULTS.regularization
    completion: str = _DEFAULTS.completion

    def fit(self, X: Any, y: Any = None, mask: Any = None, *, Y: Any = None) -> Self:
        """Fit to X, (n_rows, n_features), and Y or y: a matrix, or a list of them for more views.

        A row of Y is missing if it is sparse and has no entries, if it is all NaN, or if `mask`,
        (n_rows,) or one per view, is False for it.
        """
        settings = self._settings()
        if y is None and Y is None:
            raise MvlibError("KCCA requires y to be passed, but the target y is None: fit(X, Y).")
        rows = self._rows(X, y, Y, mask, reset=True, ensure_min_samples=2)
        self._adopt(KccaModel.fit(shard_rows(self._engine(), rows)[0], settings))
        return self

    def transform(self, X: Any, y: Any = None, mask: Any = None, *, Y: Any = None) -> Any:
        """Return X's projections, (n_rows, n_components), which had variance 1 in training.

        Given Y too, it returns a tuple of every view's. Missing rows are completed, or else NaN.
        """
        shards, places = shard_rows(self._engine(), self._new_rows(X, y, Y, mask))
        variates = stack_rows(shards.collect(self.model_.cca.project))[places]
        return tuple(variates.views.values()) if variates.sides else variates.main

    def fit_transform(self, X: Any, y: Any = None, mask: Any = None, *, Y: Any = None) -> Any:
        """Fit, and return X's projections alone, as the next step of a pipeline expects."""
        return self.fit(X, y, mask, Y=Y).transform(X)

    def correlate(self, X: Any, y: Any = None, mask: Any = None, *, Y: Any = None) -> np.ndarray:
        """Measure each component's correlation on other rows, such as held-out ones."""
        if not (rows := self._new_rows(X, y, Y, mask)).sides:
            raise MvlibError("Correlations need both views: correlate(X, Y).")
        return np.mean(list(self.model_.cca.correlations(rows).values()), axis=0)

    def score(self, X: Any, y: Any = None, *, Y: Any = None) -> float:
        """Return the mean of `correlate`, for model selection."""
        return float(self.correlate(X, y, Y=Y).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.model_.cca.n_components

    def _adopt(self, model: Any) -> None:
        self.model_, self.correlations_ = model, model.correlations
        self.n_features_in_ = model.widths[MAIN]

    def _summary(self) -> Report:
        rows = list(enumerate(self.correlations_.tolist()))
        table = Table("Canonical correlations", ["Component", "Correlation"], rows)
        return Report(f"Kernel CCA of {len(self.model_.cca.means)} views", sections=[table])

    def _rows(self, X: Any, y: Any, Y: Any, mask: Any, **checks: Any) -> Views:
        main = _canonical(validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, **checks))
        given, n_rows = y if Y is None else Y, main.shape[0]
        sides = [] if given is None else _other_views(given, mask, n_rows)
        return Views(hash_integers(np.arange(n_rows)), named_views([main, *sides]))

    def _new_rows(self, X: Any, y: Any, Y: Any, mask: Any) -> Views:
        check_is_fitted(self)
        rows = self._rows(X, y, Y, mask, reset=False)
        widths = [view.shape[1] for view in rows.sides.values()]
        fitted = list(sides_of(self.model_.widths).values())
        if widths and fitted and widths != fitted:
            raise MvlibError(f"Y has {widths} columns by view, and had {fitted} in the fit.")
        return rows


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
