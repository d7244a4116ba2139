"""How familiar a new page is: how well its group's words in the fit predict its own.

A group is a unigram model of its pages' terms, smoothed by that of the whole corpus. A page's
score is the mean log-probability of its words, known or not, against that of the fit's pages.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.text.language import LANGUAGE, stop_words_in
from mvlib.text.lexicon import ABSENT, Lexicon
from mvlib.text.terms import Terms, count_matrix
from mvlib.utils.matrices import group_sums, reciprocal, row_sums, stack
from mvlib.utils.packing import stored

SAMPLE_PAGES = 20_000
GROUP_WEIGHT = 0.7
UNKNOWN_PAGES = 0.3  # the document frequency of a word that the fit has not seen twice
# A mean over n words varies as 1 / n does, and whole pages differ as if they had this many.
PAGE_WORDS = 20
# Familiarity is 1 down to the first quantile of the fit's own scores, and 0 from the second.
QUANTILES = 0.03, 0.001
# However alike the fit's pages are, one within this many nats a word of them is familiar.
MIN_SURPRISE = 1.0
_DIGIT = ord("9")


@stored
class Familiarity:
    terms: Terms
    stop_words: pa.Array  # of all the vocabulary's languages; they are not unknown words
    frequencies: sparse.csr_array  # (n_groups, n_terms) sampled pages
    mean: float = 0  # log-probability of a word
    limits: tuple[float, float] = (0, 0)  # the scores at which familiarity is 0 and 1

    @classmethod
    def blank(cls, terms: Terms, languages: list[str]) -> "Familiarity":
        """Return a model that can `count` the words of a sample, for `fitted`."""
        stop_words = sorted(set().union(*map(stop_words_in, languages)))
        return cls(terms, pa.array(stop_words, pa.string()), sparse.csr_array((0, 0)))

    def fitted(
        self, counts: sparse.csr_array, n_words: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> "Familiarity":
        frequencies = group_sums(counts.sign(), groups, n_groups).astype(np.float32)
        model = replace(self, frequencies=frequencies)
        means = model._means(counts, n_words, groups, n_own=1)
        mean = float(np.average(means, weights=n_words))
        high, low = np.quantile(_scores(means - mean, n_words), QUANTILES)
        shift = min(0, -MIN_SURPRISE * np.sqrt(PAGE_WORDS) - high)
        return replace(model, mean=mean, limits=(low + shift - 1e-6, high + shift))

    def __call__(self, pages: pa.Table, groups: np.ndarray) -> np.ndarray:
        """Return a number from 0 to 1 for each page, which is 1 unless the page is unfamiliar."""
        counts, n_words = self.count(pages)
        scores = _scores(self._means(counts, n_words, groups) - self.mean, n_words)
        return np.where(n_words > 0, np.interp(scores, self.limits, (0, 1)), 1).astype(np.float32)

    def _means(
        self, counts: sparse.csr_array, n_words: np.ndarray, groups: np.ndarray, n_own: int = 0
    ) -> np.ndarray:
        """Return each page's mean log-probability. A page of the sample leaves out its own uses."""
        cells, overall, totals = counts.tocoo(), *self._totals
        group = groups[cells.row]
        in_corpus = overall[cells.col] - n_own
        in_group = (self.frequencies[group, cells.col] if cells.nnz else cells.data) - n_own
        chance = GROUP_WEIGHT * in_group * reciprocal(totals[group]) * overall.sum()
        chance += (1 - GROUP_WEIGHT) * in_corpus
        gains = np.log(np.where(in_corpus > 1, chance, UNKNOWN_PAGES) / UNKNOWN_PAGES)
        return np.bincount(cells.row, cells.data * gains, len(groups)) / np.maximum(n_words, 1)

    def count(self, pages: pa.Table) -> tuple[sparse.csr_array, np.ndarray]:
        """Count each page's terms, and its words: all but stop words, numbers and letters."""
        counts, n_words = [self.terms.count(pages["text"][:0])], [np.zeros(0, int)]
        for tokens, terms in self.terms.scan(pages["text"], pages[LANGUAGE]):
            data, starts, ends = tokens.spans
            is_word = (data[starts] > _DIGIT) & (ends - starts > 1)
            is_word = is_word & (self._stop_words.find(tokens.spans) == ABSENT) | (terms != ABSENT)
            counts.append(count_matrix(terms, tokens.text_starts, len(self.terms)))
            n_words.append(tokens.count_by_text(is_word))
        return stack(counts), stack(n_words)

    @cached_property
    def _stop_words(self) -> Lexicon:
        return Lexicon(self.stop_words)

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        """The frequencies summed by term, and by group."""
        return self.frequencies.sum(axis=0, dtype=float), row_sums(self.frequencies)


def _scores(gaps: np.ndarray, n_words: np.ndarray) -> np.ndarray:
    return gaps / np.sqrt(1 / np.maximum(n_words, 1) + 1 / PAGE_WORDS)
