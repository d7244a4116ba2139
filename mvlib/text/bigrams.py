"""Exact counts of vocabulary words that follow each other within a phrase."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mvlib.engine import Shards
from mvlib.engine.keys import group_rows, hash_integers
from mvlib.jit import compiled, inlined
from mvlib.text.instructions import prefetch
from mvlib.text.lexicon import ABSENT, LOOK_AHEAD, Lexicon
from mvlib.text.vocabulary import Read, tokens_of

# A task passes its counts on and starts afresh at this many distinct bigrams: about 300 MB.
MAX_DISTINCT_BIGRAMS = 4_000_000
# Several groups per task keep each block of the result well below a task's memory.
GROUPS_PER_TASK = 4
MAX_GROUPS = 4096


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


def count_bigrams(blocks: Shards[Any], read: Read, words: pa.Array) -> Shards[Bigrams]:
    """The bigrams of `words`, each in exactly one block."""
    n_groups = min(GROUPS_PER_TASK * len(blocks), MAX_GROUPS)
    return blocks.regroup(_count_and_spread, _merge, n_groups, read, words, n_groups)


class _Counter:
    """An open-addressed table of (code, count), at most half full."""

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


def _count_and_spread(
    block: Any, read: Read, words: pa.Array, n_groups: int
) -> Iterator[tuple[int, Bigrams]]:
    # Built here, since words are smaller to send and the driver then need not load any kernel.
    for bigrams in _count(block, read, Lexicon(words)):
        for group, rows in group_rows(hash_integers(bigrams.codes), n_groups):
            yield group, bigrams.take(rows)


def _count(block: Any, read: Read, vocabulary: Lexicon) -> Iterator[Bigrams]:
    counter = _Counter()
    for tokens in tokens_of(read, block):
        codes = _pair_up(vocabulary.find(tokens.spans), tokens.joined)
        counter.add(Bigrams(codes, np.ones_like(codes)))
        if len(counter) > MAX_DISTINCT_BIGRAMS:
            yield counter.bigrams()
            counter = _Counter()
    yield counter.bigrams()


def _merge(pieces: list[Bigrams]) -> Bigrams:
    counter = _Counter()
    for piece in pieces:
        counter.add(piece)
    bigrams = counter.bigrams()
    return bigrams.take(np.argsort(bigrams.codes))


@compiled
def _pair_up(ranks: np.ndarray, joined: np.ndarray) -> np.ndarray:
    codes = np.empty(len(ranks), np.int64)
    n_codes = 0
    for token in range(1, len(ranks)):
        first, second = np.int64(ranks[token - 1]), np.int64(ranks[token])
        codes[n_codes] = first << 32 | second
        n_codes += joined[token] & (first != ABSENT) & (second != ABSENT)
    return codes[:n_codes]


@compiled
def _add(slots: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> int:
    """Returns how many codes were new."""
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
