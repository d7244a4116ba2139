"""Choosing, among a group's own words and phrases, the few that stand for most of its pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mvlib.text.naming import WORDS_PER_NAME, without_repeats
from mvlib.utils.matrices import unit_rows

CANDIDATES = 12
# A page prefers one name to another by a factor of e, for this much more cosine.
TEMPERATURE = 0.08
# A word must win this share of the group's pages, times the log of its rank, to be worth its place.
RANK_COST = 0.01

# Reorders each group's ranked words, given the clusters or leaves that make up each group.
Rerank = Callable[[Sequence[Sequence[str]], Sequence[np.ndarray]], Sequence[Sequence[str]]]


def as_ranked(
    candidates: Sequence[Sequence[str]], groups: Sequence[np.ndarray]
) -> Sequence[Sequence[str]]:
    return candidates


@dataclass(frozen=True)
class CoveringNames:
    """A `Rerank` that puts first the words which bring most pages nearest their own name."""

    vectors_of: Callable[[Sequence[str]], np.ndarray]  # of words and phrases
    pages: np.ndarray  # a sample's vectors, of length 1
    clusters: np.ndarray  # the cluster or leaf of each

    def __call__(
        self, candidates: Sequence[Sequence[str]], groups: Sequence[np.ndarray]
    ) -> Sequence[Sequence[str]]:
        ranked = list(map(_eligible, candidates))
        members = [np.flatnonzero(np.isin(self.clusters, group)) for group in groups]
        own = np.repeat(np.arange(len(groups)), list(map(len, members)))
        pages = self.pages[np.concatenate(members)]
        ends = np.cumsum(list(map(len, ranked)))
        vectors = np.split(self.vectors_of([word for words in ranked for word in words]), ends[:-1])
        odds = _odds(pages, np.array([words[:WORDS_PER_NAME].sum(axis=0) for words in vectors]))
        reranked = []
        for group, words in enumerate(ranked):
            chosen = _best_words(pages, own, group, vectors[group], odds)
            odds[:, [group]] = _odds(pages, vectors[group][chosen].sum(axis=0, keepdims=True))
            reranked.append([*dict.fromkeys([*(words[n] for n in chosen), *candidates[group]])])
        return reranked


def _eligible(ranked: Sequence[str]) -> list[str]:
    """Shortlist a group's words. A lone Chinese character may stay in a name, but not enter one."""
    words = without_repeats(ranked)[:CANDIDATES]
    return [word for rank, word in enumerate(words) if rank < WORDS_PER_NAME or len(word) > 1]


def _best_words(
    pages: np.ndarray, own: np.ndarray, group: int, words: np.ndarray, odds: np.ndarray
) -> list[int]:
    """Replace each word of a group's name in turn, by the one that leads most pages right."""
    chosen = list(range(min(WORDS_PER_NAME, len(words))))
    is_member, for_own = (own == group)[:, None], odds[np.arange(len(own)), own][:, None]
    for_others = (odds.sum(axis=1) - odds[:, group])[:, None]
    costs = RANK_COST * np.log1p(np.arange(len(words))) * max(is_member.sum(), 1)
    for place in reversed(range(len(chosen))):
        kept = chosen[:place] + chosen[place + 1 :]
        tried = _odds(pages, words + words[kept].sum(axis=0))
        gains = (np.where(is_member, tried, for_own) / (for_others + tried)).sum(axis=0) - costs
        gains[kept] = -np.inf
        chosen[place] = int(gains.argmax())
    return sorted(chosen)


def _odds(pages: np.ndarray, names: np.ndarray) -> np.ndarray:
    return np.exp(pages @ unit_rows(names).T / TEMPERATURE, dtype=float)
