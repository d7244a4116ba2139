"""Multinomial PCA as a `pyspark.ml` estimator and model."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from scipy import sparse

from mvlib.engine.blocks import Rows
from mvlib.engine.frames import computed_column, engine_of, keys_of, shard_frame
from mvlib.errors import MvlibError
from mvlib.ml.base import FittedStage, Stage, params
from mvlib.ml.columns import as_lists, as_matrix, as_texts, is_text, width_of
from mvlib.mpca.counts import as_counts
from mvlib.mpca.estep import infer, proportions
from mvlib.mpca.fit import fit_afresh
from mvlib.mpca.labels import label_matrix, label_names
from mvlib.mpca.measures import top_terms
from mvlib.mpca.model import Model
from mvlib.naming import distinct_names
from mvlib.settings.base import SeedSettings
from mvlib.settings.facets import MpcaSettings
from mvlib.settings.terms import TermSettings
from mvlib.sites import SiteLines, distinct_pages
from mvlib.text.terms import Terms, fit_terms

TERMS_PER_NAME = 10


@dataclass(frozen=True)
class FittedFacets:
    model: Model
    names: tuple[str, ...]
    spellings: pa.Table | None  # None if it was fitted to counts
    perplexity: float
    facets_per_item: float
    site_lines: SiteLines = field(default_factory=SiteLines)


@params(
    SeedSettings,
    MpcaSettings,
    TermSettings,
    inputCol=("features", "Text, an array of words, or counts as an array or a Vector."),
    outputCol=("facets", "The Vector of proportions."),
    idCol=("id", "Each text's URL, if the frame has it, so that site lines can be left out."),
    labelsCol=(None, "A label or an array of labels. If set, there is one facet per label."),
)
class _MpcaParams(Stage):
    def _input_columns(self, frame: DataFrame) -> dict[str, str]:
        columns, ids = {"input": self.getOrDefault("inputCol")}, self.getOrDefault("idCol")
        has_ids = is_text(frame, columns["input"]) and ids in frame.columns
        return columns | {"id": ids} if has_ids else columns


class MPCA(_MpcaParams, Estimator):
    """Its Params are the flags of `mvlib facets` in camel case; see `explainParams()`."""

    def _fit(self, dataset: DataFrame) -> "MPCAModel":
        seed = self.settings(SeedSettings).seed
        settings = self.settings(MpcaSettings)
        columns = self._input_columns(dataset)
        if labels_column := self.getOrDefault("labelsCol"):
            columns["labels"] = labels_column
        blocks = shard_frame(engine_of(dataset), dataset, columns)
        terms, site_lines = None, SiteLines()
        if is_text(dataset, columns["input"]):
            distinct = distinct_pages(blocks.map(_as_pages), ["labels"] if labels_column else [])
            blocks, site_lines = distinct.pages, distinct.site_lines
            terms = fit_terms(blocks, self.settings(TermSettings))
        n_terms = width_of(blocks, "input") if terms is None else len(terms)
        labels = label_names(blocks, "labelsCol") if labels_column else []

        items = blocks.map(_rows, terms, n_terms, labels)
        found = fit_afresh(items, settings, seed, "k")

        words = terms.names if terms else list(map(str, range(n_terms)))
        ranked = top_terms(found.model.omega, TERMS_PER_NAME, found.frequencies)
        names = labels or distinct_names([[words[term] for term in row] for row in ranked])
        spellings = terms.to_table() if terms else None
        measured = found.summary.perplexity, found.summary.facets_per_item
        fitted = FittedFacets(found.model, tuple(names), spellings, *measured, site_lines)
        return MPCAModel.of(self, fitted)


class MPCAModel(_MpcaParams, FittedStage):
    """Adds each row's proportions. A row with no usable words gets the prior's mean."""

    _stored_classes = (FittedFacets, Model, SiteLines)
    fitted: FittedFacets

    @property
    def components(self) -> np.ndarray:
        """Ω, (n_facets, n_terms)."""
        return self.fitted.model.omega.T

    @property
    def names(self) -> list[str]:
        """Each facet's label, or its most telling terms."""
        return list(self.fitted.names)

    @property
    def vocabulary(self) -> list[str] | None:
        """The term of each column of `components`, if the input was text."""
        terms = self._terms()
        return terms.names if terms else None

    def _transform(self, dataset: DataFrame) -> DataFrame:
        column, terms = self.getOrDefault("inputCol"), self._terms()
        if is_text(dataset, column) != bool(terms):
            wanted = "text" if terms else "counts"
            raise MvlibError(f"The model was fitted to {wanted}, so {column!r} must hold {wanted}.")
        shared = terms, self.fitted.site_lines, self.fitted.model
        columns = self._input_columns(dataset)
        weights = computed_column(dataset, columns, "array<double>", _proportions, *shared)
        return dataset.withColumn(self.getOrDefault("outputCol"), array_to_vector(weights))

    def _terms(self) -> Terms | None:
        spellings = self.fitted.spellings
        return None if spellings is None else Terms.from_table(spellings)


def _as_pages(block: pa.Table) -> pa.Table:
    """With `text` in place of `input`, and an `id`, which is empty if none is given."""
    has_ids = "id" in block.column_names
    ids = block["id"].cast(pa.string()).fill_null("") if has_ids else pa.repeat("", len(block))
    others = {name: block[name] for name in block.column_names if name != "input"}
    return pa.table(others | {"id": ids, "text": as_texts(block["input"]).fill_null("")})


def _counts(block: pa.Table, terms: Terms | None, n_terms: int) -> sparse.csr_array:
    counts = as_matrix(block["input"], n_terms) if terms is None else terms.count(block["text"])
    if (counts.data < 0).any():
        raise MvlibError("A row holds a negative number. MPCA needs counts, such as of words.")
    return as_counts(counts)


def _rows(block: pa.Table, terms: Terms | None, n_terms: int, labels: list[str]) -> Rows:
    counts = _counts(block, terms, n_terms)
    return Rows(keys_of(block), (counts, label_matrix(block, labels)) if labels else (counts,))


def _proportions(
    block: pa.Table, terms: Terms | None, site_lines: SiteLines, model: Model
) -> pa.Array:
    if terms:
        block = site_lines.strip(_as_pages(block))
    return as_lists(proportions(infer(_counts(block, terms, len(model.omega)), model), model))
