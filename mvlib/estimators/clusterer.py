"""Tag-aware clustering with scikit-learn's conventions, on threads in this process."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from mvlib.clustering.model import MODEL_CLASSES, fit_clustering
from mvlib.clustering.positions import Placed, place
from mvlib.clustering.profiles import clusters_table
from mvlib.clustering.space import POINTS
from mvlib.corpus.pages import page_table, pages_from_table
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows, stack_rows
from mvlib.estimators.base import Estimator
from mvlib.matrices import chunks
from mvlib.report.content import Report, Table
from mvlib.report.notebook import ShowsSummary
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.corpus import PageSettings
from mvlib.settings.terms import TermSettings

_DEFAULTS = ClusterSettings()
_TERM_DEFAULTS = TermSettings()


class PageEstimator(ShowsSummary, ClusterMixin, Estimator):
    """An estimator whose `model_` has a `space` in which it places a table's pages."""

    model_: Any
    text_column: str | Sequence[str]
    tags_column: str | None

    def _source(self) -> PageSettings:
        columns = {"text_column": self.text_column, "tags_column": self.tags_column}
        return PageSettings.checked(columns | {"paths": []})

    def _positions(self, X: Any) -> Rows:
        check_is_fitted(self)
        pages = page_table(X, self._source(), *self.model_.space.needed_and_optional)
        blocks = self._engine().distribute([pages[chunk] for chunk in chunks(len(pages))])
        return stack_rows(blocks.collect(place, self.model_.space))

    def _in_order_of(self, X: Any, placed: Shards[Placed]) -> Rows:
        """The positions that fitting gave to the rows of `X`."""
        blocks = placed.collect(lambda block: (block[0]["id"], block[1]))
        ids = pa.chunked_array([chunk for ids, _ in blocks for chunk in ids.chunks], pa.string())
        places = pc.index_in(page_table(X, self._source())["id"], ids).to_numpy()
        return stack_rows([rows for _, rows in blocks])[places]


class Clusterer(PageEstimator):
    """Cluster a pandas or Arrow table of pages by its text and whatever tags it has.

    Columns are found as `mvlib cluster` finds them, and given ids, the clusters are the same.

    Parameters
    ----------
    n_clusters : None chooses a number from the data.
    random_state : the seed.
    n_jobs : threads. None uses every core; the result does not depend on it.
    The others are the settings of `mvlib cluster`.

    Attributes
    ----------
    labels_ : (n_pages,) each row's cluster; -1 if it has no usable words or tags.
    strengths_ : (n_pages,) 0 on the border between two clusters, and 1 at a centre.
    clusters_ : a DataFrame of each cluster's name, size, terms, tags and typical pages.
    held_out_correlations_ : by column, canonical correlations on pages kept out of the fit.
    """

    _stored_classes = MODEL_CLASSES

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = _DEFAULTS.method,
        kernel: str = _DEFAULTS.kernel,
        n_landmarks: int = _DEFAULTS.n_landmarks,
        landmarks: str = _DEFAULTS.landmarks,
        n_components: int = _DEFAULTS.n_components,
        regularization: float = _DEFAULTS.regularization,
        completion: str = _DEFAULTS.completion,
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
        self.n_clusters = n_clusters
        self.method = method
        self.kernel = kernel
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.n_components = n_components
        self.regularization = regularization
        self.completion = completion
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
        settings = self._checked(ClusterSettings, k="n_clusters")
        terms = self._checked(TermSettings)
        pages = pages_from_table(self._engine(), X, self._source(), settings.columns)
        clustering = fit_clustering(pages.shards, settings, terms, self._seed())
        self.model_ = clustering.model
        self._clusters = clusters_table(clustering.profiles)
        self._correlations = tuple(clustering.corpus.fitted.held_out_correlations.items())

        assigned = self.model_.assignments(self._in_order_of(X, clustering.corpus.placed))
        self.labels_ = assigned["cluster"].to_numpy().copy()
        self.strengths_ = assigned["strength"].to_numpy().copy()
        return self

    @property
    def clusters_(self) -> Any:
        return self._clusters.to_pandas()

    @property
    def held_out_correlations_(self) -> dict[str, np.ndarray]:
        return {column: np.array(values) for column, values in self._correlations}

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster, tagged or not."""
        positions = self._positions(X)
        return self.model_.assignments(positions)["cluster"].to_numpy().copy()

    def transform(self, X: Any) -> Any:
        """Each row's position in the space that was clustered, of length 1."""
        return self._positions(X).views[POINTS]

    def _summary(self) -> Report:
        rows = [
            (row["cluster"], row["name"], row["size"], ", ".join(row["terms"]))
            for row in self._clusters.to_pylist()
        ]
        table = Table("Clusters", ["Cluster", "Name", "Pages", "Terms"], rows)
        return Report(f"{len(rows):,} clusters of {len(self.labels_):,} pages", sections=[table])
