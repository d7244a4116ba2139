"""Multinomial PCA as a `pyspark.ml` estimator and model."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from mvlib.engine.frames import computed_column, frame_column, keys_of, shard_frame, type_of
from mvlib.errors import MvlibError
from mvlib.ml.base import FittedStage, params
from mvlib.ml.columns import as_lists, as_matrix, is_text, width_of
from mvlib.ml.pages import PageStage
from mvlib.models.facets import FacetModel
from mvlib.models.registry import FACETS
from mvlib.mpca.estep import infer, proportions
from mvlib.mpca.items import Items, as_counts, label_matrix, label_names
from mvlib.mpca.model import TopicModel
from mvlib.settings.base import SeedSettings
from mvlib.settings.facets import MpcaSettings
from mvlib.settings.text import TermSettings
from mvlib.sources.records import PAGE_SCHEMA


@params(
    SeedSettings,
    MpcaSettings,
    TermSettings,
    inputCol=("features", "Text, an array of words, or counts as an array or a Vector."),
    outputCol=("facets", "The Vector of proportions."),
    labelsCol=(None, "A label or an array of labels. If set, there is one facet per label."),
)
class _MpcaParams(PageStage):
    _kind = FACETS

    def _input(self, frame: DataFrame) -> str | None:
        """Name the input column, or return None to look for text as the commands do."""
        name, model = self.getOrDefault("inputCol"), getattr(self, "model", None)
        if self.isSet("inputCol"):
            return name
        takes_any = not model or model.takes_counts
        return name if name in frame.columns and (takes_any or is_text(frame, name)) else None

    def _named_columns(self, frame: DataFrame) -> dict[str, Any]:
        named = {"text_column": self._input(frame), "tags_column": "none"}
        labels = {"label_column": self.getOrDefault("labelsCol") or "none"}
        return super()._named_columns(frame) | named | labels


class MPCA(_MpcaParams, Estimator):
    """Its Params are the flags of `mvlib facets` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "MPCAModel":
        labels_column = self.getOrDefault("labelsCol")
        settings = self._settings(**({"supervised": True, "k": None} if labels_column else {}))
        if not (name := self._input(dataset)) or is_text(dataset, name):
            return MPCAModel.of(self, self._fit_pages(dataset, settings))
        columns = {"counts": frame_column(dataset, name)}
        if labels_column:
            labels = frame_column(dataset, labels_column)
            are_several = type_of(dataset, labels_column).typeName() == "array"
            columns["labels"] = (labels if are_several else F.array(labels)).cast("array<string>")
        blocks = shard_frame(dataset, columns)
        names = label_names(blocks) if labels_column else []
        items = blocks.map(_items, width_of(blocks, "counts"), names)
        with self._errors_naming_parameters():
            return MPCAModel.of(self, FacetModel.fit_matrix(items, settings, labels=names))


class MPCAModel(_MpcaParams, FittedStage):
    """Adds each row's proportions. A row with no usable words gets the prior's mean."""

    @property
    def components(self) -> np.ndarray:
        """Each facet's term probabilities Ω, (n_facets, n_terms)."""
        return self.model.topics.omega.T

    @property
    def facets(self) -> Any:
        """A pandas DataFrame of each facet's id, name, size and terms, in the Vector's order."""
        return self.model.groups.to_pandas()

    @property
    def names(self) -> list[str]:
        """Each facet's label, or its most telling terms."""
        return self.model.groups["name"].to_pylist()

    @property
    def vocabulary(self) -> list[str] | None:
        """The term of each column of `components`, if the input was text."""
        return self.model.terms and self.model.terms.names

    def _transform(self, dataset: DataFrame) -> DataFrame:
        name, topics = self._input(dataset), self.model.topics
        if not name or is_text(dataset, name):
            self.model.count(PAGE_SCHEMA.empty_table())  # a refusal should come from the driver
            shares = self._computed(dataset, self.model, "array<double>", _of_pages)
        elif self.model.takes_counts:
            counts = {"counts": frame_column(dataset, name)}
            shares = computed_column(dataset, counts, "array<double>", _of_counts, topics)
        else:
            raise MvlibError(f"The model was fitted to text, so {name!r} must hold text.")
        return dataset.withColumn(self.getOrDefault("outputCol"), array_to_vector(shares))


def _counts(block: pa.Table, n_terms: int) -> sparse.csr_array:
    counts = as_matrix(block["counts"], n_terms)
    if (counts.data < 0).any():
        raise MvlibError("A row holds a negative number. MPCA needs counts, such as of words.")
    return as_counts(counts)


def _items(block: pa.Table, n_terms: int, labels: list[str]) -> Items:
    marks = label_matrix(block, labels) if labels else None
    return Items(keys_of(block), _counts(block, n_terms), marks)


def _of_counts(block: pa.Table, topics: TopicModel) -> pa.Array:
    return as_lists(proportions(infer(_counts(block, len(topics.omega)), topics), topics))


def _of_pages(model: FacetModel, pages: pa.Table) -> pa.Array:
    return as_lists(proportions(infer(model.count(pages).counts, model.topics), model.topics))
