"""Exact counts of vocabulary words that follow each other within a phrase."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers
from mvlib.text.lexicon import ABSENT, LOOK_AHEAD
from mvlib.text.vocabulary import (
    MAX_DISTINCT_TOKENS,
    Read,
    StringCounter,
    TopWords,
    Vocabulary,
    count_vocabulary,
    spread_words,
    tokens_of,
    top_words,
)
from mvlib.utils.instructions import prefetch
from mvlib.utils.jit import compiled, inlined

# A task passes its counts on and starts afresh at this many distinct bigrams: about 300 MB.
MAX_DISTINCT_BIGRAMS = 4_000_000
# Several groups per task keep each block of the result well below a task's memory.
GROUPS_PER_TASK = 4
MAX_GROUPS = 4096
SAMPLE_BYTES = 2**24  # the text sampled from each block
# Words come in bursts, so a sample can rank one several times too low.
GUESSES_PER_WORD = 6
MIN_SAMPLED_USES = 20
NO_WORDS = "^$"


class Bigrams(NamedTuple):
    """Distinct bigrams, each coded as (first word's rank << 32 | second word's rank)."""

    codes: np.ndarray
    counts: np.ndarray

    def take(self, rows: np.ndarray) -> "Bigrams":
        return Bigrams(self.codes[rows], self.counts[rows])

    def ranks(self) -> tuple[np.ndarray, np.ndarray]:
        return self.codes >> 32, self.codes & 2**32 - 1

    def table(self, words: pa.Array) -> pa.Table:
        first, second = map(words.take, self.ranks())
        return pa.table({"first": first, "second": second, "count": self.counts})


def guess_words(blocks: Shards[Any], read: Read, size: int, pattern: str) -> pa.Array | None:
    """Return words that should include the `size` most frequent, from each block's first texts.

    Return None if those texts are too few to tell.
    """
    first_texts = partial(_first_texts, read)
    sample = count_vocabulary(blocks, first_texts, GUESSES_PER_WORD * size, pattern)
    counts = sample.table["count"].to_numpy()
    return sample.words if len(counts) > size and counts[size] >= MIN_SAMPLED_USES else None


def count_bigrams(
    blocks: Shards[Any], read: Read, guess: pa.Array, size: int, pattern: str
) -> tuple[Vocabulary, Shards[Bigrams]]:
    """Count the `size` most frequent words and their bigrams; each bigram is in exactly one block.

    One pass counts all words, and the bigrams of those in `guess`. A second is needed only if
    the guess has missed a word of the vocabulary.
    """
    groups = _count(blocks, read, guess, size, pattern)
    vocabulary = Vocabulary.of(groups.sum(itemgetter(0)))
    ranks = pc.index_in(guess, vocabulary.words).fill_null(ABSENT).to_numpy()
    if np.count_nonzero(ranks != ABSENT) < len(vocabulary.table):
        return count_bigrams(blocks, read, vocabulary.words, size, pattern)
    return vocabulary, groups.map(_by_rank, ranks.astype(np.int64))


def bigrams_of(blocks: Shards[Any], read: Read, words: pa.Array) -> Shards[Bigrams]:
    """Count the bigrams of any given words. A word's rank is its index in `words`."""
    return _count(blocks, read, words, 0, NO_WORDS).map(_by_rank, np.arange(len(words)))


class _BigramCounter:
    """An open-addressed hash table of (code, count), at most half full."""

    def __init__(self) -> None:
        self._slots = np.zeros((1, 2), np.int64)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, bigrams: Bigrams) -> None:
        n_slots = 2 * (self._size + len(bigrams.codes))
        if n_slots > len(self._slots):
            known = self.bigrams()
            self._slots = np.zeros((2 ** n_slots.bit_length(), 2), np.int64)
            _add(self._slots, *known)
        self._size += _add(self._slots, *bigrams)

    def bigrams(self) -> Bigrams:
        used = self._slots.compress(self._slots[:, 1] > 0, axis=0)
        return Bigrams(*used.T.copy())


def _first_texts(read: Read, block: Any) -> Iterator[pa.Array]:
    n_bytes = 0
    for texts in read(block):
        yield texts
        if (n_bytes := n_bytes + texts.nbytes) > SAMPLE_BYTES:
            return


def _count(
    blocks: Shards[Any], read: Read, guess: pa.Array, size: int, pattern: str
) -> Shards[tuple[TopWords, Bigrams]]:
    n_groups = min(GROUPS_PER_TASK * len(blocks), MAX_GROUPS)
    merge = partial(_merge, size)
    return blocks.regroup(_count_and_spread, merge, n_groups, read, guess, pattern, n_groups)


def _count_and_spread(
    block: Any, read: Read, guess: pa.Array, pattern: str, n_groups: int
) -> Iterator[tuple[int, pa.Table | Bigrams]]:
    """Yield a block's word and bigram counts by group. Bigrams hold indices into `guess`."""
    words, pairs = StringCounter(guess), _BigramCounter()
    for tokens in tokens_of(read, block):
        codes = _pair_up(words.add(tokens.spans), tokens.joined, len(guess))
        pairs.add(Bigrams(codes, np.ones_like(codes)))
        if len(words) > len(guess) + MAX_DISTINCT_TOKENS:
            yield from spread_words(words.matching(pattern), n_groups)
            words = StringCounter(guess)
        if len(pairs) > MAX_DISTINCT_BIGRAMS:
            yield from _spread_pairs(pairs.bigrams(), n_groups)
            pairs = _BigramCounter()
    yield from spread_words(words.matching(pattern), n_groups)
    yield from _spread_pairs(pairs.bigrams(), n_groups)


def _spread_pairs(bigrams: Bigrams, n_groups: int) -> Iterator[tuple[int, Bigrams]]:
    for group, rows in group_rows(hash_integers(bigrams.codes), n_groups):
        yield group, bigrams.take(rows)


def _merge(size: int, pieces: list[pa.Table | Bigrams]) -> tuple[TopWords, Bigrams]:
    pairs = _BigramCounter()
    for piece in pieces:
        if isinstance(piece, Bigrams):
            pairs.add(piece)
    words = [piece for piece in pieces if not isinstance(piece, Bigrams)]
    return top_words(size, words), pairs.bigrams()


def _by_rank(group: tuple[TopWords, Bigrams], ranks: np.ndarray) -> Bigrams:
    first, second = (ranks[numbers] for numbers in group[1].ranks())
    kept = np.flatnonzero((first != ABSENT) & (second != ABSENT))
    bigrams = Bigrams(first << 32 | second, group[1].counts).take(kept)
    return bigrams.take(np.argsort(bigrams.codes))


@compiled
def _pair_up(numbers: np.ndarray, joined: np.ndarray, n_guessed: int) -> np.ndarray:
    codes = np.empty(len(numbers), np.int64)
    n_codes = 0
    for token in range(1, len(numbers)):
        first, second = np.int64(numbers[token - 1]), np.int64(numbers[token])
        codes[n_codes] = first << 32 | second
        n_codes += joined[token] & (first < n_guessed) & (second < n_guessed)
    return codes[:n_codes]


@compiled
def _add(slots: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> int:
    """Add the counts to the hash table, and return how many codes were new."""
    last_slot = len(slots) - 1
    n_new = 0
    for index in range(len(codes)):
        prefetch(slots, 2 * (_hash(codes[min(index + LOOK_AHEAD, len(codes) - 1)]) & last_slot))
        code = codes[index]
        slot = _hash(code) & last_slot
        while slots[slot, 0] != code and slots[slot, 1]:
            slot = (slot + 1) & last_slot
        n_new += slots[slot, 1] == 0
        slots[slot, 0] = code
        slots[slot, 1] += counts[index]
    return n_new


@inlined
def _hash(code: int) -> int:
    return (code ^ code >> 19) * 0x2545F4914F6CDD1D >> 32
