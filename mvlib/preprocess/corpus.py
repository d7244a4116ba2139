"""A corpus: its pages before and after the chain, and those of them that a model learns from."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import draw, hash_strings
from mvlib.engine.shards import call_shared
from mvlib.errors import MvlibError
from mvlib.preprocess.boilerplate import Boilerplate
from mvlib.preprocess.chain import Preprocessor, Segmenter, Step, count_changed
from mvlib.preprocess.copies import COPY_OF, mark_copies
from mvlib.preprocess.error_pages import ErrorPages
from mvlib.preprocess.languages import ForeignPassages, Languages, OnlyLanguages
from mvlib.preprocess.markup import Markup
from mvlib.preprocess.statuses import is_kept
from mvlib.preprocess.stock_lines import StockLines
from mvlib.preprocess.templates import find_templates
from mvlib.sources.pages import Pages
from mvlib.sources.records import URL
from mvlib.text.language import LANGUAGE, by_frequency, count_languages
from mvlib.utils.arrow import with_column

# The pages from which the driver learns the corpus's languages and templates, and how much of each.
SAMPLE_PAGES, SAMPLE_CHARACTERS = 5000, 3000
# Among fewer distinct pages, a copied one counts twice: words must recur to be terms at all.
FEW_PAGES = 50
# If so few are also under this share, the pages share a frame, and only differ in what matters.
MIN_DISTINCT_SHARE = 0.1
LEARNT = "mvlib:learnt"  # a column that marks the pages to fit to


class Training(NamedTuple):
    """A corpus as one model sees it."""

    preprocessor: Preprocessor
    cleaned: Shards[pa.Table]  # every page, with COPY_OF and LEARNT
    pages: Shards[pa.Table]  # the LEARNT ones, block for block: `cleaned` itself, if that is all
    n_pages: int  # of those
    counts: dict[str, Any]  # of the whole chain, for metrics.json

    def only_learnt(self, rows: Shards[Any]) -> Shards[Any]:
        """Reduce blocks with a row for every page to the rows of `pages`."""
        if self.pages is self.cleaned:
            return rows
        return self.cleaned.zip(rows).map(lambda pair: pair[1][np.flatnonzero(pair[0][LEARNT])])


class Corpus:
    """Pages as they were read and, block for block, as models see them."""

    def __init__(self, pages: Pages) -> None:
        self.pages, self.cleaned, self.preprocessor = pages, pages.shards, Preprocessor()
        self._training: dict[tuple[Any, ...], Training] = {}
        if pages.counts:
            return
        markup = Markup(pages.roles.settings.get("all_text", False), pages.requested)
        plain = pages.shards.map(call_shared, Preprocessor((markup,)))
        boilerplate = Boilerplate.fit(plain)
        sample = _sample(plain, pages.n_pages, boilerplate)
        stock_lines = StockLines.fit(sample)
        languages = Languages.fit(stock_lines(sample))
        foreign = ForeignPassages(languages.common)
        steps = boilerplate, stock_lines, languages, foreign, ErrorPages(), Segmenter()
        self.cleaned = plain.map(call_shared, Preprocessor(steps))
        self.preprocessor = Preprocessor((markup, *steps))
        self._counts = {"site_lines": len(boilerplate.keys), "notices": len(boilerplate.notices)}

    def in_languages(self, codes: Sequence[str]) -> tuple[Preprocessor, Shards[pa.Table]]:
        """Return the chain and the cleaned pages, with all other languages set aside, if any."""
        if not codes:
            return self.preprocessor, self.cleaned
        found = by_frequency(self.cleaned.sum(count_languages))
        if found.keys().isdisjoint(codes):
            choices = ", ".join(f"{code} ({n:,})" for code, n in found.items())
            raise MvlibError(
                f"No page is in {', '.join(codes)}. Choose --only-languages among: {choices}."
            )
        step = OnlyLanguages(tuple(codes))
        cleaned = self.cleaned.map(call_shared, Preprocessor((step,)))
        return Preprocessor((*self.preprocessor.steps, step)), cleaned

    def training(self, columns: Sequence[str], languages: Sequence[str] = ()) -> Training:
        """Choose the pages to fit to: the originals, in these `languages` if there are any.

        `columns` are what the model reads besides the text. A page that differs there, as one title
        does under other tags, tells the model something new and is no copy.
        """
        if self.pages.counts:
            return Training(self.preprocessor, self.cleaned, self.cleaned, self.pages.n_pages, {})
        if (choice := (tuple(columns), tuple(languages))) not in self._training:
            self._training[choice] = self._choose(*choice)
        return self._training[choice]

    def _choose(self, columns: tuple[str, ...], languages: tuple[str, ...]) -> Training:
        preprocessor, cleaned = self.in_languages(languages)
        cleaned, counts = with_copies(cleaned, self.pages.n_pages, columns)
        n_kept = self.pages.n_pages - counts["set_aside_pages"]
        if not n_kept:
            raise MvlibError("Every page is an error page, such as 404 Not Found. Check the crawl.")
        seconds = _second_copies(cleaned) if n_kept - counts["copies"] < FEW_PAGES else []
        counts["copies"] -= len(seconds)
        learnt = cleaned = cleaned.map(_mark_learnt, pa.array(seconds, pa.string()))
        if (n_learnt := n_kept - counts["copies"]) < self.pages.n_pages:
            learnt = cleaned.map(lambda pages: pages.filter(pages[LEARNT]))
        return Training(preprocessor, cleaned, learnt, n_learnt, self._counts | counts)


def with_copies(
    cleaned: Shards[pa.Table], n_pages: int, columns: Sequence[str]
) -> tuple[Shards[pa.Table], dict[str, Any]]:
    """Mark the copies among cleaned pages. Also return the counts of all that the chain did."""
    templates = find_templates(_sample(cleaned, n_pages)["text"].unique())
    for exact in False, True:
        marked = mark_copies(cleaned, columns, [] if exact else templates, exact)
        counts, languages = marked.sum(_count_findings)
        n_kept = n_pages - counts["set_aside_pages"]
        if n_kept - counts["copies"] >= min(FEW_PAGES, MIN_DISTINCT_SHARE * n_kept):
            break
    return marked, counts | {"languages": by_frequency(languages)}


def _count_findings(pages: pa.Table) -> tuple[dict[str, int], Counter[str]]:
    counts = count_changed(pages)
    counts["set_aside_pages"] = int(np.sum(~is_kept(pages)))
    counts["copies"] = pc.count(pages[COPY_OF]).as_py()
    return counts, count_languages(pages)


def _sample(pages: Shards[pa.Table], n_pages: int, step: Step = pa.table) -> pa.Table:
    """Return the openings of about SAMPLE_PAGES pages after a step, in the order of their ids."""

    def drawn(block: pa.Table, step: Step) -> pa.Table:
        is_drawn = draw(hash_strings(block["id"]), 0, "preprocess") * n_pages < SAMPLE_PAGES
        some = step(block.select(["id", "text", URL, LANGUAGE]).filter(is_drawn))
        return with_column(
            some, "text", pc.utf8_slice_codeunits(some["text"], 0, SAMPLE_CHARACTERS)
        )

    return pa.concat_tables(pages.collect(drawn, step)).sort_by("id")


def _second_copies(cleaned: Shards[pa.Table]) -> list[str]:
    """Return the lowest id among the copies of each original. There must be few originals."""

    def lowest(copies: pa.Table) -> pa.Table:
        firsts = copies.select([COPY_OF, "id"]).drop_null().group_by(COPY_OF, use_threads=False)
        return firsts.aggregate([("id", "min")]).rename_columns({"id_min": "id"})

    return lowest(pa.concat_tables(cleaned.collect(lowest)))["id"].to_pylist()


def _mark_learnt(pages: pa.Table, seconds: pa.Array) -> pa.Table:
    is_original = pc.or_(pages[COPY_OF].is_null(), pc.is_in(pages["id"], seconds))
    return pages.append_column(LEARNT, pc.and_(is_original, is_kept(pages)))
