"""Tag-aware clustering as a `pyspark.ml` estimator and model."""

from typing import Any

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from mvlib.ml.base import FittedStage, params
from mvlib.ml.pages import TaggedPageStage
from mvlib.models.registry import CLUSTERS
from mvlib.settings.cluster import ClusterModelSettings


@params(
    ClusterModelSettings,
    predictionCol=("cluster", "The cluster; -1 for a page with no usable words or tags."),
)
class _ClusterParams(TaggedPageStage):
    _kind = CLUSTERS


class Clusterer(_ClusterParams, Estimator):
    """Its Params are the flags of `mvlib cluster` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "ClustererModel":
        return ClustererModel.of(self, self._fit_pages(dataset, self._settings()))


class ClustererModel(_ClusterParams, FittedStage):
    """Adds each page's cluster, tagged or not."""

    @property
    def clusters(self) -> Any:
        """A pandas DataFrame of each cluster's name, size, terms, tags and typical pages."""
        return self.model.groups.to_pandas()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._with_assignments(dataset, self.model, predictionCol="cluster int")
