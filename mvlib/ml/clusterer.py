"""Tag-aware clustering as a `pyspark.ml` estimator and model."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from mvlib.clustering.model import MODEL_CLASSES, ClusterModel, fit_clustering
from mvlib.clustering.profiles import clusters_table
from mvlib.corpus.pages import page_table, regrouped
from mvlib.engine.frames import KEY, computed_column, engine_of, shard_frame, type_of
from mvlib.errors import MvlibError
from mvlib.ml.base import FittedStage, Stage, params
from mvlib.ml.columns import is_text
from mvlib.settings.base import SeedSettings
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.terms import TermSettings


@dataclass(frozen=True)
class FittedClusters:
    model: ClusterModel
    clusters: pa.Table


@params(
    SeedSettings,
    ClusterSettings,
    TermSettings,
    textCol=("text", "The pages' text."),
    tagsCol=("tags", "Arrays of tags, null for untagged pages. The column may be absent."),
    idCol=("id", "Ids or URLs, which make the result that of `mvlib cluster`. May be absent."),
    predictionCol=("cluster", "The cluster; -1 for a page with no usable words or tags."),
)
class _ClusterParams(Stage):
    def _page_columns(
        self, frame: DataFrame, others: list[str]
    ) -> tuple[DataFrame, dict[str, str]]:
        """The frame with its Vectors as arrays, and which of its columns is which."""
        columns = {name: name for name in others} | {"text": self.getOrDefault("textCol")}
        for name, param in (("tags", "tagsCol"), ("id", "idCol")):
            # A named column must be there for the fit; new pages may well come without it.
            is_required = isinstance(self, Estimator) and self.isSet(param)
            if (own := self.getOrDefault(param)) and (is_required or own in frame.columns):
                columns[name] = own
        tags = columns.get("tags")
        if tags and not (is_text(frame, tags) and isinstance(type_of(frame, tags), ArrayType)):
            raise MvlibError(f"{tags!r} must hold arrays of tags. See pyspark.sql.functions.split.")
        for name in set(others) & set(frame.columns):
            if isinstance(type_of(frame, name), VectorUDT):
                columns[name] = f"{name} as an array"
                array = F.when(frame[name].isNotNull(), vector_to_array(frame[name]))
                frame = frame.withColumn(columns[name], array)
        return frame, columns


class Clusterer(_ClusterParams, Estimator):
    """Its Params are the flags of `mvlib cluster` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "ClustererModel":
        seed = self.settings(SeedSettings).seed
        settings, terms = self.settings(ClusterSettings), self.settings(TermSettings)
        frame, columns = self._page_columns(dataset, settings.columns)
        pages = shard_frame(engine_of(dataset), frame, columns).map(_pages, settings.columns)
        if "id" in columns:
            pages = regrouped(pages)
        found = fit_clustering(pages, settings, terms, seed)
        return ClustererModel.of(self, FittedClusters(found.model, clusters_table(found.profiles)))


class ClustererModel(_ClusterParams, FittedStage):
    """Adds each page's cluster, tagged or not."""

    _stored_classes = (FittedClusters, *MODEL_CLASSES)
    fitted: FittedClusters

    @property
    def clusters(self) -> Any:
        """A pandas DataFrame of each cluster's name, size, terms, tags and typical pages."""
        return self.fitted.clusters.to_pandas()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        model = self.fitted.model
        needed, optional = model.space.needed_and_optional
        given = [name for name in optional if name in dataset.columns]
        frame, columns = self._page_columns(dataset, needed + given)
        clusters = computed_column(frame, columns, "int", _predict, model)
        name = self.getOrDefault("predictionCol")
        return frame.withColumn(name, clusters).drop(*set(frame.columns) - set(dataset.columns))


def _pages(block: pa.Table, others: list[str]) -> pa.Table:
    if "id" not in block.column_names:
        block = block.append_column("id", block[KEY].cast(pa.string()))
    return page_table(block, columns=others)


def _predict(block: pa.Table, model: ClusterModel) -> pa.ChunkedArray:
    pages = page_table(block, None, *model.space.needed_and_optional)
    return model.assignments(model.space(pages))["cluster"]
