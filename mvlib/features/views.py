"""Views of pages: each turns a table's column into matrix rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.keys import hash_strings
from mvlib.errors import MvlibError
from mvlib.kcca.views import Views
from mvlib.settings.sources import clean_tag
from mvlib.settings.text import TermSettings
from mvlib.text.language import LANGUAGE
from mvlib.text.lexicon import ABSENT
from mvlib.text.terms import MIN_OCCURRENCES, Terms, count_matrix, fit_terms
from mvlib.text.tfidf import document_frequencies, inverse_frequencies, tfidf
from mvlib.text.vocabulary import count_strings, most_frequent
from mvlib.utils.arrow import is_string, list_lengths, list_starts
from mvlib.utils.matrices import Matrix, present, unit_rows
from mvlib.utils.packing import stored

MAX_TAGS = 20_000
# A lone Chinese character is often a fragment of a word that ICU's dictionary lacks.
CHARACTER_WEIGHT = 0.75
# Before its name, the preprocessed copy of a further column of text. The original may be kept.
CLEANED = "mvlib:cleaned:"


@stored
class TagView:
    column: str
    tags: pa.Array
    ignored: pa.Array
    idf: np.ndarray | None = None  # raw counts without it

    @classmethod
    def fit(cls, pages: Shards[pa.Table], column: str, ignored: Sequence[str] = ()) -> "TagView":
        dropped = pa.array(filter(None, map(clean_tag, ignored)), pa.string())
        view = cls(column, pa.array([], pa.string()), dropped)
        used = most_frequent(pages, lambda b: [count_strings(view.lists(b).values)], MAX_TAGS).table
        repeated = pc.greater_equal(used["count"], MIN_OCCURRENCES)
        return replace(view, tags=used["word"].filter(repeated).combine_chunks())

    @property
    def names(self) -> list[str]:
        return self.tags.to_pylist()

    def ignoring(self, tags: Sequence[str]) -> "TagView":
        return replace(self, ignored=pa.array([*self.ignored.to_pylist(), *tags], pa.string()))

    def count(self, pages: pa.Table) -> sparse.csr_array:
        lists = self.lists(pages)
        numbers = pc.index_in(lists.values, self.tags).fill_null(ABSENT).to_numpy()
        return count_matrix(numbers, lists.offsets.to_numpy(), len(self.tags))

    def lists(self, pages: pa.Table) -> pa.ListArray:
        """Return each page's tags without the ignored ones, or an empty list if it has none."""
        lists = _column(pages, self.column, pa.list_(pa.string()), "lists of tags")
        tags = pc.utf8_lower(lists.flatten().fill_null(""))
        kept = pc.and_not(pc.not_equal(tags, ""), pc.is_in(tags, self.ignored))
        offsets = list_starts(lists, kept.to_numpy(zero_copy_only=False))
        return pa.ListArray.from_arrays(offsets.astype(np.int32), tags.filter(kept))


@stored
class TextView:
    column: str
    vocabulary: pa.Table
    tags: TagView | None = None  # if given, the words of a page's tags count as its text too
    idf: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        pages: Shards[pa.Table],
        column: str,
        settings: TermSettings,
        tags: TagView | None = None,
    ) -> "TextView":
        terms = fit_terms(pages, settings, partial(_texts, column, tags))
        return cls(column, terms.vocabulary, tags)

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.vocabulary)

    @property
    def names(self) -> list[str]:
        return self.terms.names

    def ignoring(self, tags: Sequence[str]) -> "TextView":
        return replace(self, tags=self.tags and self.tags.ignoring(tags))

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        return _weigh(counts, self.idf)

    def without_tags(self) -> "TextView":
        return replace(self, tags=None)

    def count(self, pages: pa.Table) -> sparse.csr_array:
        return self.terms.count(_texts(self.column, self.tags, pages), pages[LANGUAGE])


@stored
class VectorView:
    """A view of embeddings, compared by angle. Null, empty and zero vectors are missing."""

    column: str
    width: int
    idf: ClassVar[None] = None

    @classmethod
    def fit(cls, pages: Shards[pa.Table], column: str) -> "VectorView":
        widths = pages.collect(lambda block: int(list_lengths(block[column]).max(initial=0)))
        return cls(column, max(1, *widths))

    def ignoring(self, tags: Sequence[str]) -> "VectorView":
        return self

    def count(self, pages: pa.Table) -> np.ndarray:
        """Return the vectors at length 1, (n_pages, width), with NaN for missing ones."""
        lists = _column(pages, self.column, pa.large_list(pa.float64()), "lists of numbers")
        lengths = list_lengths(lists)
        given = np.flatnonzero(lengths)
        if len(odd := given[lengths[given] != self.width]):
            raise self._error(pages, odd[0], f"{lengths[odd[0]]} numbers, and others {self.width}")
        values = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, self.width)
        if len(odd := given[~np.isfinite(values).all(axis=1)]):
            raise self._error(pages, odd[0], "an entry that is not a finite number")
        vectors = np.zeros((len(pages), self.width), np.float32)
        vectors[given] = unit_rows(values)
        vectors[~vectors.any(axis=1)] = np.nan
        return vectors

    def _error(self, pages: pa.Table, row: int, what: str) -> MvlibError:
        page = pages["id"][row].as_py()
        return MvlibError(f"In column {self.column!r}, page {page!r} has {what}. Mend or null it.")


PageView = TextView | TagView | VectorView


def fit_column(pages: Shards[pa.Table], column: str, settings: TermSettings) -> PageView:
    """Fit the kind of view that suits the column's type."""
    kind = pages.collect(lambda block: block.schema.field(column).type)[0]
    if is_string(kind):
        return TextView.fit(pages, column, settings)
    if item := getattr(kind, "value_type", None):
        if is_string(item):
            return TagView.fit(pages, column)
        if pa.types.is_floating(item) or pa.types.is_integer(item):
            return VectorView.fit(pages, column)
    raise MvlibError(
        f"Column {column!r} holds {kind}. A view needs text, lists of tags or lists of numbers."
    )


def encode(pages: pa.Table, views: Mapping[str, PageView]) -> Views:
    """Turn pages into a matrix per view."""
    return weigh(count_views(pages, views), views)


def count_views(pages: pa.Table, views: Mapping[str, PageView]) -> Views:
    """Return each view's unweighted matrix, which is the first half of `encode`."""
    return Views(hash_strings(pages["id"]), {name: v.count(pages) for name, v in views.items()})


def weigh(counts: Views, views: Mapping[str, PageView]) -> Views:
    """Apply each view's IDF, if any, to its counts. Matrices without a view are dropped."""
    weighted = {name: _weigh(counts.views[name], view.idf) for name, view in views.items()}
    return Views(counts.keys, weighted)


def with_idf(counts: Shards[Views], views: Mapping[str, PageView]) -> dict[str, Any]:
    """Return the views with TF-IDF weights, fitted to their `counts` in one pass."""
    frequencies = counts.sum(_document_frequencies)
    return {
        name: view
        if isinstance(view, VectorView)
        else replace(view, idf=_idf(view, *frequencies[name]))
        for name, view in views.items()
    }


def reindex(rows: Matrix, old: PageView, new: PageView) -> Matrix | None:
    """Convert rows to the columns of another view of the same kind; return None if none remain."""
    if isinstance(old, VectorView) or isinstance(new, VectorView):
        return rows if old == new else None
    if (old.idf is None) != (new.idf is None):
        return None
    columns = pc.index_in(pa.array(old.names), pa.array(new.names)).fill_null(ABSENT).to_numpy()
    rows = rows @ count_matrix(columns, np.arange(len(columns) + 1), len(new.names))
    return rows[np.flatnonzero(present(rows))].sorted_indices() if rows.size else None


def _column(pages: pa.Table, name: str, kind: pa.DataType, what: str) -> pa.Array:
    """Cast a column to `kind`. New pages may hold another type than in the fit, or only nulls."""
    column = pages[name]
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    try:
        return column.cast(kind).combine_chunks()
    except pa.ArrowException:
        raise MvlibError(f"Column {name!r} holds {column.type}, not {what}.") from None


def _texts(column: str, tags: TagView | None, pages: pa.Table) -> pa.Array:
    column = CLEANED + column if CLEANED + column in pages.column_names else column
    texts = _column(pages, column, pa.large_string(), "text").fill_null("")
    if tags is None:
        return texts
    words = pc.binary_join(tags.lists(pages), "\n").cast(pa.large_string())
    return pc.binary_join_element_wise(texts, words, pa.scalar("\n", pa.large_string()))


def _document_frequencies(counts: Views) -> dict[str, tuple[int, np.ndarray]]:
    views = counts.views.items()
    return {name: document_frequencies(view) for name, view in views if sparse.issparse(view)}


def _idf(view: TextView | TagView, n_pages: int, frequencies: np.ndarray) -> np.ndarray:
    idf = inverse_frequencies(n_pages, frequencies)
    if isinstance(view, TextView):
        idf *= [CHARACTER_WEIGHT if len(term) == 1 else 1 for term in view.names]
    return idf


def _weigh(counts: Any, idf: np.ndarray | None) -> Any:
    return counts if idf is None else tfidf(counts, idf)
