"""How familiar a new page is: how well its group's words in the fit predict its own.

A group is a unigram model of its pages' terms, smoothed by that of the whole corpus. A page's
score is the mean log-probability of its words, known or not, against that of the fit's pages.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import Rows, stack_rows
from mvlib.engine.keys import draw, hash_strings
from mvlib.text.language import LANGUAGE, stop_words_in
from mvlib.text.lexicon import ABSENT, Lexicon
from mvlib.text.terms import Terms, occurrence_matrix
from mvlib.utils.jit import compiled
from mvlib.utils.matrices import Csr, group_sums, stack
from mvlib.utils.packing import stored

SAMPLE_PAGES = 20_000
GROUP_WEIGHT = 0.7
UNKNOWN_PAGES = 0.3  # the document frequency of a word that the sample has not seen twice
# A mean over n words varies as 1 / n does, and whole pages differ as if they had this many.
PAGE_WORDS = 20
# Familiarity is 1 down to the first quantile of the fit's own scores, and 0 from the second.
QUANTILES = 0.03, 0.001
# However alike the fit's pages are, one within this many nats a word of them is familiar.
MIN_SURPRISE = 1.0
_LAST_DIGIT = ord("9")


@dataclass(frozen=True)
class _Words(Rows):
    """Pages as `Familiarity` reads them. Their keys are hashes of their texts."""

    counts: sparse.csr_array  # of terms
    n_words: np.ndarray  # known or not, but for stop words, numbers and single letters
    groups: np.ndarray


@stored
class Familiarity:
    terms: Terms
    stop_words: pa.Array  # of all the corpus's languages
    frequencies: sparse.csr_array  # (n_groups, n_terms) how many sampled pages have each
    mean: float = 0  # log-probability of a word, over that of an unknown one
    limits: tuple[float, float] = (0, 0)  # the scores at which familiarity is 0 and 1
    # The sampled pages of the fit that score low. Having been there, they are familiar.
    outliers: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    @classmethod
    def fit(
        cls,
        placed: Shards[tuple[pa.Table, Any]],
        learnt: Shards[tuple[pa.Table, Any]],
        n_learnt: int,
        terms: Terms,
        languages: dict[str, int],
        n_groups: int,
    ) -> "Familiarity | None":
        """Fit to all pages with their placements, and to those of them that were learnt from.

        `languages` counts the former. Return None if no page has both words and a group.
        """
        stop_words = sorted(set().union(*map(stop_words_in, languages)))
        model = cls(terms, pa.array(stop_words, pa.string()), sparse.csr_array((0, 0)))
        sample = _sample(learnt, n_learnt, model)
        if not len(sample):
            return None
        sample.counts.sum_duplicates()
        frequencies = group_sums(sample.counts.sign(), sample.groups, n_groups)
        model = replace(model, frequencies=frequencies.astype(np.float32))
        model = replace(model, mean=np.average(model._means(sample, 1), weights=sample.n_words))
        high, low = np.quantile(model._scores(sample, 1), QUANTILES)
        shift = min(0, -MIN_SURPRISE * np.sqrt(PAGE_WORDS) - high)
        model = replace(model, limits=(low + shift - 1e-6, high + shift))
        seen = _sample(placed, sum(languages.values()), model)
        return replace(model, outliers=seen.keys[model._rate(seen) < 1])

    def __call__(self, pages: pa.Table, groups: np.ndarray) -> np.ndarray:
        """Return a number from 0 to 1 for each page, which is 1 unless the page is unfamiliar."""
        return self._rate(self._read(pages, groups))

    def _rate(self, pages: _Words) -> np.ndarray:
        rates = np.interp(self._scores(pages), self.limits, (0, 1)).astype(np.float32)
        rates[(pages.n_words == 0) | np.isin(pages.keys, self.outliers)] = 1
        return rates

    def _scores(self, pages: _Words, n_own: int = 0) -> np.ndarray:
        deviations = np.sqrt(1 / np.maximum(pages.n_words, 1) + 1 / PAGE_WORDS)
        return (self._means(pages, n_own) - self.mean) / deviations

    def _means(self, pages: _Words, n_own: int) -> np.ndarray:
        """Return each page's mean log-probability. One of the sample leaves out its `n_own` use."""
        sums, rows = np.zeros(len(pages)), np.flatnonzero(pages.groups >= 0)
        rows = rows[np.argsort(pages.groups[rows], kind="stable")]
        model = Csr.of(self.frequencies), self._overall, n_own
        _sum_gains(rows, pages.groups.astype(np.int32), Csr.of(pages.counts), *model, sums)
        return sums / np.maximum(pages.n_words, 1)

    def _read(self, pages: pa.Table, groups: np.ndarray) -> _Words:
        counts, n_words = (
            [sparse.csr_array((0, len(self.terms)), dtype=np.float32)],
            [np.zeros(0, int)],
        )
        for tokens, terms in self.terms.scan(pages["text"], pages[LANGUAGE]):
            data, starts, ends = tokens.spans
            is_word = (data[starts] > _LAST_DIGIT) & (ends - starts > 1)
            is_word &= self._stop_words.find(tokens.spans) == ABSENT
            counts.append(occurrence_matrix(terms, tokens.text_starts, len(self.terms)))
            n_words.append(tokens.count_by_text(is_word | (terms != ABSENT)))
        return _Words(hash_strings(pages["text"]), stack(counts), stack(n_words), groups)

    @cached_property
    def _stop_words(self) -> Lexicon:
        return Lexicon(self.stop_words)

    @cached_property
    def _overall(self) -> np.ndarray:
        return self.frequencies.sum(axis=0, dtype=float)


def _sample(placed: Shards[tuple[pa.Table, Any]], n_pages: int, model: Familiarity) -> _Words:
    """Read about SAMPLE_PAGES of the pages, less those without words or a group."""

    def read(block: tuple[pa.Table, Any], model: Familiarity) -> _Words:
        pages, placement = block
        is_drawn = draw(placement.keys, 0, "familiarity") * n_pages < SAMPLE_PAGES
        rows = np.flatnonzero(is_drawn & (placement.group >= 0))
        return model._read(pages.take(rows), placement.group[rows])

    sample = stack_rows(placed.collect(read, model))
    return sample[np.flatnonzero(sample.n_words)]


@compiled
def _sum_gains(
    rows: np.ndarray,
    groups: np.ndarray,
    counts: Csr,
    frequencies: Csr,
    overall: np.ndarray,
    n_own: int,
    sums: np.ndarray,
) -> None:
    """Sum the log-probabilities of each page's terms, over an unknown one's. `rows` go by group."""
    in_group, total, group, scale = np.zeros(len(overall)), overall.sum(), -1, 0.0
    for row in rows:
        if groups[row] != group:
            group = groups[row]
            cells = slice(frequencies.starts[group], frequencies.starts[group + 1])
            in_group[:] = 0
            in_group[frequencies.columns[cells]] = frequencies.values[cells]
            scale = GROUP_WEIGHT * total / max(in_group.sum(), 1)
        for cell in range(counts.starts[row], counts.starts[row + 1]):
            term = counts.columns[cell]
            in_corpus = overall[term] - n_own
            if in_corpus > 1:
                expected = scale * (in_group[term] - n_own) + (1 - GROUP_WEIGHT) * in_corpus
                sums[row] += counts.values[cell] * np.log(expected / UNKNOWN_PAGES)
