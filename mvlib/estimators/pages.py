"""What the estimators of pages share: tables and strings go in, and groups come out by row."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from mvlib.engine.blocks import stack_rows
from mvlib.estimators.base import Estimator
from mvlib.models.base import Fitted
from mvlib.preprocess.corpus import Corpus
from mvlib.progress import log
from mvlib.report.content import Report, Table
from mvlib.report.parts import MANY_UNFAMILIAR
from mvlib.settings.base import flags_spelt_as
from mvlib.settings.cluster import ViewSettings
from mvlib.settings.sources import PageSettings
from mvlib.settings.text import TermSettings
from mvlib.sources.columns import ColumnRoles, Columns
from mvlib.sources.pages import Pages
from mvlib.sources.records import ids_of
from mvlib.sources.tables import as_batch, page_table, shard_batch
from mvlib.utils.matrices import chunks

_TERMS, _VIEWS = TermSettings(), ViewSettings()


@dataclass(eq=False, repr=False, kw_only=True)
class PageEstimator(Estimator):
    """Takes a pandas or Arrow table, whose columns it finds as the commands do, or strings."""

    text_column: str | Sequence[str] = ()
    max_terms: int = _TERMS.max_terms
    language: str = _TERMS.language
    only_languages: Sequence[str] = ()
    stop_words: Sequence[str] = ()

    def predict(self, X: Any) -> np.ndarray:
        """Return the id of each row's best group, as `mvlib apply` writes it; -1 if it has none."""
        placement = self._place(X)
        if (n_unfamiliar := placement.is_unlike_fit.sum()) > MANY_UNFAMILIAR * len(placement):
            message = "%d of %d pages are unlike those of the fit; `assign` marks them."
            log.info(message, n_unfamiliar, len(placement))
        return placement.ids(self.model_.groups)

    def assign(self, X: Any) -> Any:
        """Return a DataFrame of each row's group, status and language, as `apply` writes them.

        The status is `unfamiliar` for a page that is unlike those of the fit.
        """
        return self._by_chunks(X, "transform", pa.concat_tables).to_pandas()

    def _fit_pages(
        self, X: Any, settings: Any, label_lists: pa.Array | None = None, **options: Any
    ) -> tuple[Fitted, Pages, pa.Array]:
        """Fit the model to the rows, with their labels if given. Also returns the rows' ids."""
        source = self._source(ColumnRoles())
        columns = Columns.of_pages(source, settings.columns)
        with self._errors_naming_parameters():
            batch = as_batch(X, columns, label_lists)
            pages = shard_batch(self._engine(), batch, source, columns)
            fitted = self._kind.model_class().fit(Corpus(pages), settings, **options)
        self._adopt(fitted.model)
        return fitted, pages, ids_of(batch, columns)

    def _errors_naming_parameters(self) -> Any:
        names = {"-k": self._spell("k"), "--text-column": "text_column", "--label-column": "y"}
        return flags_spelt_as(names)

    def _place(self, X: Any) -> Any:
        return self._by_chunks(X, "place")

    def _by_chunks(self, X: Any, method: str, join: Any = stack_rows) -> Any:
        """Call a method of the model on the rows of X as pages, on several threads."""
        check_is_fitted(self)
        roles = self.model_.roles
        source, columns = roles.applied_to(self._source(roles))
        with self._errors_naming_parameters():
            pages = page_table(as_batch(X, columns), source, columns)
        blocks = self._engine().distribute([pages[chunk] for chunk in chunks(len(pages))])
        return join(blocks.collect(getattr(self.model_, method)))

    def _summary(self) -> Report:
        kind, groups = self._kind, self.model_.groups.to_pylist()
        rows = [
            (g[kind.group], g["name"], g["size"] or "", ", ".join(g["terms"] or [])) for g in groups
        ]
        table = Table(kind.groups.title(), [kind.group.title(), "Name", "Size", "Terms"], rows)
        n_pages = round(pc.sum(self.model_.groups["size"], min_count=0).as_py())
        return Report(f"{len(rows):,} {kind.groups} of {n_pages:,} pages", sections=[table])

    def _source(self, roles: ColumnRoles) -> PageSettings:
        """Return the parameters that name columns, but for those that `roles` has already."""
        given = PageSettings.checked(self.get_params() | {"paths": []})
        changed = {name: value for name, value in given if value != roles.settings.get(name)}
        return PageSettings(paths=[], **{name: value for name, value in changed.items() if value})


@dataclass(eq=False, repr=False, kw_only=True)
class TaggedPageEstimator(ClusterMixin, PageEstimator):
    """An estimator that learns from tags and further views as well as from the text."""

    tags_column: str | None = None
    weighting: str = _VIEWS.weighting
    views: Sequence[str] = ()
    vectors: str | None = None
    encoder: Any = None
    drop_tags: Sequence[str] = ()

    def _fit_and_label(self, X: Any) -> tuple[Fitted, Any]:
        """Fit the model, set `labels_`, and return the placement of each row of X."""
        fitted, pages, ids = self._fit_pages(X, self._settings())
        placed = pa.concat_tables(pages.shards.collect(lambda block: block.select(["id"])))
        rows = pc.index_in(ids, placed["id"])
        if rows.null_count or pages.n_pages != len(ids):  # some rows shared an id
            placement = self._place(X)
        else:
            placement = stack_rows(fitted.placed.collect(itemgetter(1)))[rows.to_numpy()]
        self.labels_ = placement.ids(fitted.model.groups)
        return fitted, placement
