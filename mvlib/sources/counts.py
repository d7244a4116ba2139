"""Blocks of counts that were made elsewhere: rows of words or documents, columns of terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.keys import count_blocks, group_rows, hash_strings

BYTES_PER_ENTRY = 8


class CountBlock(NamedTuple):
    ids: pa.Array  # sorted strings
    counts: sparse.csr_array  # (len(ids), n_terms), int64


@dataclass(frozen=True)
class Counts:
    shards: Shards[CountBlock]
    terms: list[str]
    of: Literal["words", "pages"]
    n_items: int


class Entries(NamedTuple):
    """Entries of a count matrix. Duplicates add up, and a zero count only declares its row."""

    ids: pa.Array
    rows: np.ndarray  # into ids
    columns: np.ndarray
    counts: np.ndarray


def counts_from_bigrams(vocabulary: pa.Table, bigrams: Shards[pa.Table]) -> Counts:
    """Return a row for each word of `vocabulary`, which counts the words that follow it.

    `bigrams` are tables of (first, second, count); pairs outside the vocabulary are left out.
    """
    words = vocabulary["word"].combine_chunks().cast(pa.string())
    n_entries = bigrams.sum(lambda table, words: len(_pairs(table, words).counts), words)
    n_blocks = count_blocks(BYTES_PER_ENTRY * n_entries)
    merge = partial(merge_entries, len(words))
    shards = bigrams.numbered().regroup(_scatter_pairs, merge, n_blocks, words, n_blocks)
    return Counts(shards, words.to_pylist(), "words", len(words))


def scatter_entries(entries: Entries, n_blocks: int) -> Iterator[tuple[int, Entries]]:
    for block, members in group_rows(hash_strings(entries.ids)[entries.rows], n_blocks):
        used, rows = np.unique(entries.rows[members], return_inverse=True)
        cells = entries.columns[members].astype(np.int32), entries.counts[members]
        yield block, Entries(entries.ids.take(used), rows.astype(np.int32), *cells)


def declare_rows(ids: pa.Array) -> Entries:
    zeros = np.zeros(len(ids), np.int64)
    return Entries(ids, np.arange(len(ids)), zeros, zeros)


def merge_entries(n_terms: int, pieces: list[Entries]) -> CountBlock:
    pieces = pieces or [declare_rows(pa.array([], pa.string()))]
    ids = pc.unique(pa.concat_arrays([piece.ids for piece in pieces])).sort()
    rows = np.concatenate([pc.index_in(piece.ids, ids).to_numpy()[piece.rows] for piece in pieces])
    columns = np.concatenate([piece.columns for piece in pieces]).astype(np.int32)
    values = np.concatenate([piece.counts for piece in pieces])
    counts = sparse.csr_array((values, (rows, columns)), shape=(len(ids), n_terms))
    counts.eliminate_zeros()
    return CountBlock(ids, counts)


def _pairs(bigrams: pa.Table, words: pa.Array) -> Entries:
    rows, columns = (
        pc.index_in(bigrams[side].cast(pa.string()), words).fill_null(-1).to_numpy()
        for side in ("first", "second")
    )
    known = (rows >= 0) & (columns >= 0)
    counts = bigrams["count"].cast(pa.int64()).to_numpy()
    return Entries(words, rows[known], columns[known], counts[known])


def _scatter_pairs(
    numbered: tuple[int, pa.Table], words: pa.Array, n_blocks: int
) -> Iterator[tuple[int, Entries]]:
    number, bigrams = numbered
    yield from scatter_entries(_pairs(bigrams, words), n_blocks)
    if number == 0:
        yield from scatter_entries(declare_rows(words), n_blocks)
