"""Kernel CCA as a `pyspark.ml` estimator and model."""

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.frames import computed_column, frame_column, keys_of, shard_frame
from mvlib.errors import MvlibError
from mvlib.kcca.views import MAIN, Views
from mvlib.ml.base import FittedStage, Stage, params
from mvlib.ml.columns import as_lists, as_matrix, is_text, width_of
from mvlib.models.kcca import KccaModel, named_views
from mvlib.models.registry import KERNEL_CCA
from mvlib.settings.cluster import KccaSettings
from mvlib.utils.matrices import Matrix

# A column is held as a dense matrix if its rows have more than this share of their entries.
DENSE_FILL = 0.5


@params(
    KccaSettings,
    inputCol=("features", "The complete view: an array of numbers or a Vector."),
    viewCols=(["tags"], "The other views, likewise; null where a row lacks one."),
    outputCol=("projection", "The Vector of canonical projections."),
)
class _KccaParams(Stage):
    _kind = KERNEL_CCA


class KCCA(_KccaParams, Estimator):
    """Its Params are those of `mvlib.KCCA` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "KCCAModel":
        settings = self._settings()
        names = [self.getOrDefault("inputCol"), *self.getOrDefault("viewCols")]
        blocks = shard_frame(dataset, columns := _numeric_columns(dataset, names))
        shapes = {view: _shape(blocks, view) for view in columns}
        return KCCAModel.of(self, KccaModel.fit(blocks.map(_rows, shapes), settings))


class KCCAModel(_KccaParams, FittedStage):
    """Adds each row's projections, from the complete view alone."""

    @property
    def correlations(self) -> np.ndarray:
        return self.model.correlations

    def _transform(self, dataset: DataFrame) -> DataFrame:
        columns = _numeric_columns(dataset, [self.getOrDefault("inputCol")])
        projections = computed_column(dataset, columns, "array<double>", _project, self.model)
        return dataset.withColumn(self.getOrDefault("outputCol"), array_to_vector(projections))


def _numeric_columns(frame: DataFrame, names: list[str]) -> dict[str, Column]:
    if texts := [name for name in names if is_text(frame, name)]:
        raise MvlibError(f"{texts[0]!r} holds text. Vectorise it first, or use mvlib.ml.Clusterer.")
    return named_views([frame_column(frame, name) for name in names])


def _shape(blocks: Shards[pa.Table], view: str) -> tuple[int, bool]:
    """Return a view's width, and whether it is to be held as a dense matrix."""
    width = width_of(blocks, view)
    n_entries, n_rows = blocks.sum(_count_entries, view, width)
    return width, n_entries > DENSE_FILL * n_rows * width


def _count_entries(block: pa.Table, view: str, width: int) -> tuple[int, int]:
    return int(as_matrix(block[view], width).count_nonzero()), len(block) - block[view].null_count


def _matrix(block: pa.Table, view: str, width: int, is_dense: bool) -> Matrix:
    """Convert a column of arrays or Vectors, in which nulls are missing rows."""
    if view == MAIN and block[view].null_count:
        raise MvlibError("inputCol holds nulls, and only viewCols may. Drop those rows first.")
    matrix = as_matrix(block[view], width)
    if is_dense:
        return np.where(block[view].is_valid().to_numpy()[:, None], matrix.toarray(), np.nan)
    matrix.eliminate_zeros()
    return matrix


def _rows(block: pa.Table, shapes: dict[str, tuple[int, bool]]) -> Views:
    return Views(keys_of(block), {view: _matrix(block, view, *shapes[view]) for view in shapes})


def _project(block: pa.Table, model: KccaModel) -> pa.Array:
    main = _matrix(block, MAIN, model.widths[MAIN], not sparse.issparse(model.cca.landmarks(MAIN)))
    return as_lists(model.cca.project(Views(np.arange(len(block)), {MAIN: main})).main)
