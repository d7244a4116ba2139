"""Kernel CCA as a `pyspark.ml` estimator and model."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame

from mvlib.engine import Shards
from mvlib.engine.blocks import Matrix, Rows
from mvlib.engine.frames import computed_column, engine_of, keys_of, shard_frame
from mvlib.errors import MvlibError
from mvlib.kcca.fit import fit_ranked
from mvlib.kcca.model import KCCA_CLASSES, KernelCCA
from mvlib.ml.base import FittedStage, Stage, params
from mvlib.ml.columns import as_lists, as_matrix, is_text, width_of
from mvlib.settings.base import SeedSettings
from mvlib.settings.cluster import KccaSettings

# A column is held as a dense matrix if its rows have more than this share of their entries.
DENSE_FILL = 0.5


@dataclass(frozen=True)
class Column:
    """How a column of arrays or Vectors becomes a view. Nulls are missing rows."""

    name: str
    width: int
    is_dense: bool

    @classmethod
    def fit(cls, blocks: Shards[pa.Table], name: str) -> "Column":
        width = width_of(blocks, name)
        n_entries, n_rows = blocks.sum(_count_entries, name, width)
        return cls(name, width, n_entries > DENSE_FILL * n_rows * width)

    def __call__(self, block: pa.Table) -> Matrix:
        matrix = as_matrix(block[self.name], self.width)
        if not self.is_dense:
            matrix.eliminate_zeros()
            return matrix
        return np.where(block[self.name].is_valid().to_numpy()[:, None], matrix.toarray(), np.nan)


@dataclass(frozen=True)
class FittedKCCA:
    model: KernelCCA
    main: Column
    correlations: np.ndarray


@params(
    SeedSettings,
    KccaSettings,
    inputCol=("features", "The complete view: an array of numbers or a Vector."),
    viewCols=(["tags"], "The other views, likewise; null where a row lacks one."),
    outputCol=("projection", "The Vector of canonical projections."),
)
class _KccaParams(Stage):
    pass


class KCCA(_KccaParams, Estimator):
    """Its Params are those of `mvlib.KCCA` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "KCCAModel":
        seed = self.settings(SeedSettings).seed
        settings = self.settings(KccaSettings)
        own_names = [self.getOrDefault("inputCol"), *self.getOrDefault("viewCols")]
        columns = _numeric_columns(dataset, own_names)
        blocks = shard_frame(engine_of(dataset), dataset, columns)
        views = [Column.fit(blocks, name) for name in columns]
        rows = blocks.map(_rows, views)
        model, correlations = fit_ranked(rows, settings, seed)
        return KCCAModel.of(self, FittedKCCA(model, views[0], correlations))


class KCCAModel(_KccaParams, FittedStage):
    """Adds each row's projections, from the complete view alone."""

    _stored_classes = (FittedKCCA, Column, *KCCA_CLASSES)
    fitted: FittedKCCA

    @property
    def correlations(self) -> np.ndarray:
        return self.fitted.correlations

    def _transform(self, dataset: DataFrame) -> DataFrame:
        columns = _numeric_columns(dataset, [self.getOrDefault("inputCol")])
        projections = computed_column(dataset, columns, "array<double>", _project, self.fitted)
        return dataset.withColumn(self.getOrDefault("outputCol"), array_to_vector(projections))


def _numeric_columns(frame: DataFrame, names: list[str]) -> dict[str, str]:
    if texts := [name for name in names if is_text(frame, name)]:
        raise MvlibError(f"{texts[0]!r} holds text. Vectorise it first, or use mvlib.ml.Clusterer.")
    return {f"view{number}": name for number, name in enumerate(names)}


def _count_entries(block: pa.Table, name: str, width: int) -> tuple[int, int]:
    return int(as_matrix(block[name], width).count_nonzero()), len(block) - block[name].null_count


def _main_view(block: pa.Table, main: Column) -> Matrix:
    if block[main.name].null_count:
        raise MvlibError("inputCol holds nulls, and only viewCols may. Drop those rows first.")
    return main(block)


def _rows(block: pa.Table, views: list[Column]) -> Rows:
    return Rows(keys_of(block), (_main_view(block, views[0]), *(view(block) for view in views[1:])))


def _project(block: pa.Table, fitted: FittedKCCA) -> pa.Array:
    rows = Rows(np.arange(len(block)), (_main_view(block, fitted.main),))
    return as_lists(fitted.model.project(rows)[0])
