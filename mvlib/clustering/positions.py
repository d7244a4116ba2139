"""Blocks of points to cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from mvlib.engine.blocks import Rows
from mvlib.text.tfidf import document_frequencies, inverse_frequencies, tfidf

UNASSIGNED = -1  # the group of a page that belongs to none


@dataclass(frozen=True)
class Points(Rows):
    points: Any  # (n_rows, n_dimensions), dense or sparse


@dataclass(frozen=True)
class Positions(Points):
    """A block of pages' positions in an embedding space."""

    is_usable: np.ndarray  # False where a page has no usable features
    words: Any = None  # for a taxonomy: the pages' weighted terms, in sparse rows of length 1
    counts: Any = None  # for a classifier: the sparse counts of those terms

    @property
    def tfidf(self) -> sparse.csr_array:
        """The `counts`, weighted by how rare each term is in this block."""
        return tfidf(self.counts, inverse_frequencies(*document_frequencies(self.counts)))

    def usable(self) -> Self:
        return self[np.flatnonzero(self.is_usable)]


def by_language(points: np.ndarray, languages: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the last coordinates of points or centres, which stand for these languages, if any."""
    return (
        dict(zip(languages, points.T[points.shape[1] - len(languages) :], strict=True))
        if languages
        else {}
    )
