"""What the stages of pages share: a DataFrame's columns become pages, as those of a file do."""

from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from mvlib.engine.frames import KEY, computed_column, quoted, shard_frame, type_of
from mvlib.ml.base import Stage, params
from mvlib.models.base import PageModel
from mvlib.preprocess.corpus import Corpus
from mvlib.settings.base import flags_spelt_as
from mvlib.settings.sources import PageSettings
from mvlib.sources.columns import Columns
from mvlib.sources.tables import as_batch, check_columns, page_table, read_blocks, with_provenance

FOUND = "If unset, it is found as the commands find it."


@params(idCol=(None, f"Ids or URLs. {FOUND}"))
class PageStage(Stage):
    def _named_columns(self, frame: DataFrame) -> dict[str, Any]:
        """Return the input settings that the Params give. A Param set to None means no column."""
        return {"id_column": self._column("idCol")}

    def _errors_naming_parameters(self) -> Any:
        text = "textCol" if self.hasParam("textCol") else "inputCol"
        return flags_spelt_as({"-k": "k", "--text-column": text, "--label-column": "labelsCol"})

    def _column(self, param: str) -> str | None:
        return self.getOrDefault(param) or ("none" if self.isSet(param) else None)

    def _fit_pages(self, frame: DataFrame, settings: Any) -> PageModel:
        named = {name: value for name, value in self._named_columns(frame).items() if value}
        source = PageSettings.checked(named | {"paths": []})
        columns = Columns.of_pages(source, settings.columns)
        with self._errors_naming_parameters():
            blocks = shard_frame(frame, _picked(frame, columns))
            pages = read_blocks(blocks, _as_batch, len(blocks), source, columns)
            return self._kind.model_class().fit(Corpus(pages), settings).model

    def _computed(self, frame: DataFrame, model: PageModel, schema: str, function: Any) -> Column:
        """Return a column of `function(model, pages)`. New pages may lack tags and ids."""
        named = {
            name: value
            for name, value in self._named_columns(frame).items()
            if value and (name == "text_column" or value in ("none", *frame.columns))
        }
        source = PageSettings.checked({"label_column": "none", "paths": []} | named)
        source, columns = model.roles.applied_to(source)
        shared = function, model, source, columns
        with self._errors_naming_parameters():
            return computed_column(frame, _picked(frame, columns), schema, _compute, *shared)


@params(
    textCol=(None, f"The pages' text. {FOUND}"),
    tagsCol=(None, f"Tags, as arrays or separated in a string; null if untagged. {FOUND}"),
    statusCol=(None, "If set, gets ok, unfamiliar, or why a page has no group."),
    languageCol=(None, "If set, gets each page's language."),
)
class TaggedPageStage(PageStage):
    def _named_columns(self, frame: DataFrame) -> dict[str, Any]:
        text, tags = self.getOrDefault("textCol"), self._column("tagsCol")
        labels = min({"label", "labels"} & set(self.getOrDefault("views")), default="none")
        named = {"text_column": text, "tags_column": tags, "label_column": labels}
        return super()._named_columns(frame) | named

    def _with_assignments(self, frame: DataFrame, model: PageModel, **fields: str) -> DataFrame:
        """Add columns of the model's assignments. `fields` has a name and type for each Param."""
        fields |= {"statusCol": "status string", "languageCol": "language string"}
        wanted = {
            name: field for param, field in fields.items() if (name := self.getOrDefault(param))
        }
        names = [field.split()[0] for field in wanted.values()]
        found = self._computed(frame, model, ", ".join(wanted.values()), partial(_selected, names))
        return frame.withColumns({own: found[n] for own, n in zip(wanted, names, strict=True)})


def _picked(frame: DataFrame, columns: Columns) -> dict[str, Column]:
    """Pick the columns that pages are made of; the others never leave the JVM."""
    check_columns(frame.columns, replace(columns, named=columns.named + columns.required))
    picked = {}
    for name in filter(columns.knows, frame.columns):
        column, kind = quoted(name), type_of(frame, name)
        if isinstance(kind, VectorUDT):
            column = F.when(column.isNotNull(), vector_to_array(column))
        elif isinstance(kind, ArrayType) and (name,) in columns.text:
            column = F.array_join(column, " ")  # the words of one text, as from a Tokenizer
        picked[name] = column
    return picked


def _as_batch(block: pa.Table) -> pa.RecordBatch:
    """Give a row without an id its key, which does not depend on the frame's partitions."""
    cells = {name: block[name].combine_chunks() for name in block.column_names}
    made_up_ids = cells.pop(KEY).cast(pa.string())
    return with_provenance(pa.record_batch(cells), made_up_ids)


def _compute(
    block: pa.Table, function: Any, model: PageModel, source: PageSettings, columns: Columns
) -> Any:
    return function(model, page_table(as_batch(block, columns), source, columns))


def _selected(names: list[str], model: PageModel, pages: pa.Table) -> pa.Table:
    return model.transform(pages).select(names)
