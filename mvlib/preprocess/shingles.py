"""Shingles: hashes of runs of consecutive words, and the MinHash signatures of their sets."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mvlib.engine.keys import hash_integers
from mvlib.text.scanner import scan
from mvlib.utils.instructions import load_word
from mvlib.utils.jit import compiled, inlined

N_HASHES = 64

_MULTIPLIERS = hash_integers(np.arange(N_HASHES)).astype(np.uint32) | np.uint32(1)
_GOLDEN, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def shingles(texts: pa.ChunkedArray, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for a few texts at a time, their shingles as uint32 and each text's first.

    A shingle ends at each word, so a text's first ones are shorter than `width`.
    """
    for tokens in scan(texts):
        yield _shingles(*tokens.spans, tokens.text_starts, width), tokens.text_starts


def signatures(texts: pa.ChunkedArray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the signatures, (n_texts, N_HASHES), and each text's number of words.

    The chance that two signatures agree in a column is the Jaccard similarity of the texts.
    """
    hashes, n_words = [np.zeros((0, N_HASHES), np.uint32)], [np.zeros(0, int)]
    for some, starts in shingles(texts, width):
        hashes.append(_min_hashes(some, starts, _MULTIPLIERS))
        n_words.append(np.diff(starts))
    return np.concatenate(hashes), np.concatenate(n_words)


@inlined
def _mix(value: np.uint64) -> np.uint64:
    return (value ^ value >> _HALF) * _GOLDEN


@compiled
def _shingles(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, text_starts: np.ndarray, width: int
) -> np.ndarray:
    hashes, words = np.empty(len(starts), np.uint32), np.empty(len(starts), np.uint64)
    for token in range(len(starts)):
        start, word = starts[token], np.uint64(0)
        while ends[token] - start > 8:
            word, start = _mix(word ^ load_word(data, start)), start + 8
        spare_bits = np.uint64(64 - 8 * (ends[token] - start))
        words[token] = _mix(word ^ load_word(data, start) << spare_bits)
    for text in range(len(text_starts) - 1):
        for token in range(text_starts[text], text_starts[text + 1]):
            shingle = np.uint64(0)
            for earlier in range(max(token + 1 - width, text_starts[text]), token + 1):
                shingle = _mix(shingle + words[earlier])
            hashes[token] = shingle >> _HALF
    return hashes


@compiled
def _min_hashes(hashes: np.ndarray, starts: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    result = np.empty((len(starts) - 1, N_HASHES), np.uint32)
    least = np.empty(len(multipliers), np.uint32)
    for text in range(len(result)):
        least[:] = 2**32 - 1
        for shingle in hashes[starts[text] : starts[text + 1]]:
            for column in range(len(least)):
                least[column] = min(least[column], np.uint32(shingle * multipliers[column]))
        result[text] = least
    return result
