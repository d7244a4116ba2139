"""Tag-aware clustering with scikit-learn's conventions, on threads in this process."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mvlib.estimators.pages import TaggedPageEstimator
from mvlib.models.registry import CLUSTERS
from mvlib.settings.cluster import ClusterSettings

_DEFAULTS = ClusterSettings()


@dataclass(eq=False, repr=False)
class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TaggedPageEstimator):
    """Cluster a table of pages, or a list of texts, by the text and whatever tags there are.

    Columns are found as `mvlib cluster` finds them, and given ids, the clusters are the same.

    Parameters
    ----------
    n_clusters : None chooses a number from the data.
    encoder : True for one that suits the languages, a hub name, a folder, or any object whose
        `encode` turns a list of strings into vectors.
    random_state : the seed.
    n_jobs : threads. None uses every core; the result does not depend on it.
    The others are the settings of `mvlib cluster`.

    Attributes
    ----------
    labels_ : (n_pages,) each row's cluster; -1 if it has no usable words or tags.
    strengths_ : (n_pages,) 0 on the border between two clusters, and 1 for a clear member.
    clusters_ : a DataFrame of each cluster's name, size, terms, tags and typical pages.
    held_out_correlations_ : by column, canonical correlations on pages kept out of the fit.
    """

    _kind = CLUSTERS
    _parameter_names: ClassVar = {"k": "n_clusters"}

    n_clusters: int | None = None
    _: KW_ONLY
    method: str = _DEFAULTS.method
    kernel: str = _DEFAULTS.kernel
    n_landmarks: int = _DEFAULTS.n_landmarks
    landmarks: str = _DEFAULTS.landmarks
    n_components: int = _DEFAULTS.n_components
    regularization: float = _DEFAULTS.regularization
    completion: str = _DEFAULTS.completion

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to pages. Labels, as `y` or as a column, are never used."""
        self.strengths_ = self._fit_and_label(X)[1].strength
        return self

    @property
    def clusters_(self) -> Any:
        return self.model_.groups.to_pandas()

    @property
    def held_out_correlations_(self) -> dict[str, np.ndarray]:
        by_view = self.model_.metrics.get("held_out_correlations", {})
        return {view: np.array(values) for view, values in by_view.items()}

    def transform(self, X: Any) -> Any:
        """Return each row's embedding: its position, of length 1, in the clustered space."""
        return self._by_chunks(X, "embed").points

    @property
    def _n_features_out(self) -> int:
        return self.model_.partition.centres.shape[1]
