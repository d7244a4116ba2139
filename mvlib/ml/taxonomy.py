"""A named tree of subjects as a `pyspark.ml` estimator and model."""

from typing import Any

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from mvlib.ml.base import FittedStage, params
from mvlib.ml.pages import TaggedPageStage
from mvlib.models.registry import TAXONOMY
from mvlib.settings.taxonomy import TaxonomyModelSettings


@params(
    TaxonomyModelSettings,
    predictionCol=("node", "The best leaf; -1 for a page with no usable words or tags."),
    pathCol=("path", "The names on the way down to that leaf."),
)
class _TaxonomyParams(TaggedPageStage):
    _kind = TAXONOMY


class Taxonomy(_TaxonomyParams, Estimator):
    """Its Params are the flags of `mvlib taxonomy` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "TaxonomyModel":
        return TaxonomyModel.of(self, self._fit_pages(dataset, self._settings()))


class TaxonomyModel(_TaxonomyParams, FittedStage):
    """Adds each page's best leaf, and its path."""

    @property
    def nodes(self) -> Any:
        """A pandas DataFrame of each node's parent, depth, name, size, terms and typical pages."""
        return self.model.groups.to_pandas().astype({"parent": "Int32"})

    def _transform(self, dataset: DataFrame) -> DataFrame:
        fields = {"predictionCol": "node int", "pathCol": "path string"}
        return self._with_assignments(dataset, self.model, **fields)
