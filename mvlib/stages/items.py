"""The items that get facets, pages or words, as rows of counts: from any input that has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.corpus.counts import CountBlock, Counts
from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.keys import hash_strings
from mvlib.errors import MvlibError
from mvlib.mpca.counts import as_counts
from mvlib.mpca.labels import label_matrix, label_names
from mvlib.mpca.profiles import OPENING
from mvlib.naming import opening
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.corpus import InputSettings, PageSettings
from mvlib.settings.terms import TermSettings
from mvlib.sites import SiteLines, distinct_pages
from mvlib.stages import bigrams
from mvlib.stages.job import Job
from mvlib.stages.source import read_counts, read_pages
from mvlib.text.lexicon import ABSENT
from mvlib.text.terms import Terms, count_matrix, fit_terms


@dataclass(frozen=True)
class Items:
    """`rows` and `about` match, block for block and row for row."""

    of: str  # words or pages
    n_items: int
    rows: Shards[Rows]
    about: Shards[pa.Table]  # id, the kept columns and OPENING
    terms: list[str]  # the name of each column of counts
    spellings: pa.Table  # (word, term): the column that each word counts towards
    pages: Pages | None = None
    site_lines: SiteLines = field(default_factory=SiteLines)  # not counted
    distinct: "Items | None" = None  # if some pages are copies, the others

    @property
    def examples(self) -> "Items":
        """The items to fit to."""
        return self.distinct or self

    @property
    def kept(self) -> list[str]:
        return self.pages.kept if self.pages else []

    def terms_among(self, spellings: pa.Table) -> np.ndarray:
        """Each term's number in another model's `spellings`; ABSENT if it has none."""
        return _numbers_in(spellings, self.terms)


def read_input(
    job: Job, source: PageSettings, of: str | None, words: BigramSettings, is_fit: bool = True
) -> Pages | Counts:
    """Counts if the input holds them; otherwise its pages, or their bigrams for `of` words."""
    counts = read_counts(job, source, words)
    if counts is None and of != "words":
        return read_pages(job, source, is_fit=is_fit)
    of_pages = PageSettings.model_fields.keys() - InputSettings.model_fields
    job.warn_of_unused(source, of_pages, "words and counts have no columns or tags")
    if counts is None:
        return bigrams.word_rows(*bigrams.count(job, source, words))
    if of not in (None, counts.of):
        raise MvlibError(
            f"{', '.join(source.paths)} holds counts for facets of {counts.of}, not of {of}. "
            f"Give text, or use a model of {counts.of} (--of {counts.of})."
        )
    return counts


def warn_of_unused_vocabulary(
    job: Job, source: Pages | Counts, terms: TermSettings, words: BigramSettings
) -> None:
    """A command takes the settings of both vocabularies, and its input decides which apply."""
    if isinstance(source, Counts):
        job.warn_of_unused(terms, TermSettings.model_fields, "counts are modelled as they are")
    if isinstance(source, Pages) or source.of == "pages":
        job.warn_of_unused(words, BigramSettings.model_fields, "it is for --of words")


def count_terms(
    job: Job, source: Pages | Counts, settings: TermSettings, columns: Sequence[str] = ()
) -> Items:
    """Items over terms of their own. Given counts are used as they are.

    Pages with one text are copies unless they differ in `columns`.
    """
    with job.phase("terms", "Counting terms"):
        if isinstance(source, Counts):
            spellings = pa.table({"word": source.terms, "term": np.arange(len(source.terms))})
            return _from_counts(source, source.terms, spellings, None)
        distinct = distinct_pages(source.shards, columns)
        job.metrics |= distinct.metrics
        terms = fit_terms(distinct.pages, settings)
        if not len(terms):
            raise MvlibError(
                "No word but stop words occurs twice in these pages, so they have no facets. "
                "Give more text, or name its column with --text-column."
            )
        items = _from_pages(source, terms, distinct.site_lines)
        if not distinct.n_copies:
            return items
        originals = replace(
            source, shards=distinct.pages, n_pages=source.n_pages - distinct.n_copies
        )
        return replace(items, distinct=_from_pages(originals, terms, SiteLines()))


def count_known_terms(
    job: Job, source: Pages | Counts, spellings: pa.Table, site_lines: SiteLines
) -> Items:
    """Items over a saved model's terms; other words are left out."""
    with job.phase("terms", "Counting terms"):
        terms = Terms.from_table(spellings)
        if isinstance(source, Pages):
            return _from_pages(source, terms, site_lines)
        columns = _numbers_in(spellings, source.terms)
        renumbering = count_matrix(columns, np.arange(len(columns) + 1), len(terms))
        return _from_counts(source, terms.names, spellings, renumbering)


def with_labels(items: Items) -> tuple[Items, list[str]]:
    """Add the view that marks each page's labels. Also returns their names."""
    if not items.pages:
        raise MvlibError("--supervised needs pages with labels, and counts have none.")
    names = label_names(items.pages.shards, "--label-column")
    return _labelled(items, names), names


def _numbers_in(spellings: pa.Table, words: list[str]) -> np.ndarray:
    known = pc.index_in(pa.array(words), spellings["word"].cast(pa.string()))
    return spellings["term"].take(known).fill_null(ABSENT).to_numpy()


def _labelled(items: Items, names: list[str]) -> Items:
    assert items.pages
    rows = items.rows.zip(items.pages.shards).map(_add_labels, names)
    return replace(items, rows=rows, distinct=items.distinct and _labelled(items.distinct, names))


def _from_pages(pages: Pages, terms: Terms, site_lines: SiteLines) -> Items:
    rows = pages.shards.map(_count_pages, terms, site_lines)
    about = pages.shards.map(_about_pages, pages.kept, site_lines)
    return Items(
        "pages", pages.n_pages, rows, about, terms.names, terms.to_table(), pages, site_lines
    )


def _from_counts(
    counts: Counts, terms: list[str], spellings: pa.Table, renumbering: sparse.csr_array | None
) -> Items:
    rows = counts.shards.map(_renumber, renumbering)
    return Items(counts.of, counts.n_items, rows, counts.shards.map(_about_ids), terms, spellings)


def _count_pages(pages: pa.Table, terms: Terms, site_lines: SiteLines) -> Rows:
    counts = terms.count(site_lines.strip(pages)["text"])
    return Rows(hash_strings(pages["id"]), (as_counts(counts),))


def _renumber(block: CountBlock, renumbering: sparse.csr_array | None) -> Rows:
    counts = block.counts if renumbering is None else block.counts @ renumbering
    return Rows(hash_strings(block.ids), (as_counts(counts),))


def _about_pages(pages: pa.Table, kept: list[str], site_lines: SiteLines) -> pa.Table:
    openings = opening(site_lines.strip(pages)["text"])
    return pages.select(["id", *kept]).append_column(OPENING, openings)


def _about_ids(block: CountBlock) -> pa.Table:
    return pa.table({"id": block.ids, OPENING: pa.repeat("", len(block.ids))})


def _add_labels(block: tuple[Rows, pa.Table], names: list[str]) -> Rows:
    rows, pages = block
    return Rows(rows.keys, (*rows.views, label_matrix(pages, names)))
