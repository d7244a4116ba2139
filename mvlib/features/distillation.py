"""Distilling a sentence encoder into a vector per term.

An encoder is a costly view that only a sample of the pages has. With X their TF-IDF rows, E their
encodings and V those of the terms themselves, the vectors are W = aV + ridge(X, E - aXV), where a
is the least-squares scale. Any page's vector is then its row times W, at no cost in the encoder.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.keys import draw, hash_strings
from mvlib.features.encoders import Encodings, choose_encoder, encode_texts
from mvlib.features.views import TextView, encode
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.views import MAIN, Views
from mvlib.settings.cluster import ClusterModelSettings
from mvlib.text.language import ENGLISH, LANGUAGE, by_frequency, count_languages
from mvlib.text.lexicon import ABSENT
from mvlib.text.segmentation import WORD_BREAK
from mvlib.utils.matrices import group_means, present, stack, unit_rows, with_fixed_signs
from mvlib.utils.packing import stored
from mvlib.utils.regression import ridge

SAMPLE_PAGES = 20_000
OPENING_CHARACTERS = 600  # about the 128 tokens that small encoders were trained on
DIMENSIONS, BROAD_AXES = 128, 16
# The graph's word vectors come after the encoder's, for what this corpus knows and it does not.
OWN_WEIGHT, N_LANDMARKS = 0.6, 1000
RIDGE_STEPS = 15
# The mean of fewer texts in a language says more about their subject than about the language.
MIN_PER_LANGUAGE = 20


@stored
class EncodedSample:
    """The encodings of all terms, and of the openings of a share of the pages."""

    encodings: Encodings
    share: float
    seed: int
    is_mixed: bool  # whether the corpus is in several languages

    @classmethod
    def of(
        cls,
        pages: Shards[pa.Table],
        text: TextView,
        settings: ClusterModelSettings,
        is_mixed: bool,
        earlier: Encodings | None,
    ) -> Self:
        """Draw pages by their ids, so that a later run draws mostly the same."""
        languages, seed = pages.sum(count_languages), settings.seed
        is_english = not is_mixed and next(iter(by_frequency(languages))) == ENGLISH
        encoder = choose_encoder(settings.encoder, is_english)
        share = SAMPLE_PAGES / languages.total()
        openings = pages.collect(lambda block: _openings(_drawn(block, share, seed)))
        texts = pa.concat_arrays([*openings, pa.array(text.names, pa.string())])
        return cls(encode_texts(encoder, texts, earlier), share, seed, is_mixed)


@stored
class TermVectors:
    """A map from rows of weighted terms to vectors of length 1; NaN for a row without terms."""

    encoder: str
    revision: str | None
    vectors: np.ndarray  # (n_terms, n_dimensions), float16
    axes: np.ndarray  # (n_dimensions, n_axes): the directions in which pages differ most

    @classmethod
    def fit(cls, pages: Shards[pa.Table], text: TextView, sample: EncodedSample) -> Self:
        encodings = sample.encodings
        blocks = pages.collect(_sampled_rows, text, sample.share, sample.seed)
        tables, matrices = zip(*blocks, strict=True)
        drawn = pa.concat_tables(tables)
        order = np.argsort(draw(hash_strings(drawn["id"]), sample.seed, "encoder"))
        drawn, rows = drawn.take(order), stack(matrices)[order]
        of_pages = _centred(encodings.of(drawn["text"]), drawn[LANGUAGE])
        of_terms = _centred(encodings.of(pa.array(text.names, pa.string())), text.terms.languages)
        vectors = _distilled(rows, of_pages, of_terms)
        if not sample.is_mixed and rows.nnz:  # or the corpus's own vectors would tell the language
            graph = LandmarkGraph.fit(rows[np.flatnonzero(present(rows))], N_LANDMARKS, "kmeans")
            own = graph.word_vectors
            scale = np.linalg.norm(rows @ vectors) / (np.linalg.norm(rows @ own) or 1)
            vectors = np.hstack([vectors, OWN_WEIGHT * scale * own])
        axes = _principal_axes(unit_rows(rows @ vectors), BROAD_AXES)
        return cls(encodings.name, encodings.revision, vectors.astype(np.float16), axes)

    def aligned_with(self, earlier: "TermVectors", places: np.ndarray) -> Self:
        """Rotate the vectors towards an earlier fit's, so that its landmarks keep their meaning.

        `places` has each term's row in the earlier vectors, or ABSENT.
        """
        if not self.is_like(earlier):
            return self
        shared = np.flatnonzero(places != ABSENT)
        left, _, right = np.linalg.svd(self._vectors[shared].T @ earlier._vectors[places[shared]])
        rotation = left @ right
        vectors = (self._vectors @ rotation).astype(np.float16)
        return replace(self, vectors=vectors, axes=rotation.T @ self.axes)

    def is_like(self, other: "TermVectors") -> bool:
        """Return whether both are from one encoder, and equally wide."""
        is_as_wide = self.vectors.shape[1] == other.vectors.shape[1]
        return is_as_wide and (self.encoder, self.revision) == (other.encoder, other.revision)

    def __call__(self, rows: sparse.csr_array) -> np.ndarray:
        vectors = unit_rows(rows @ self._vectors)
        vectors[~present(rows)] = np.nan
        return vectors

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self.vectors.astype(np.float32)


def through(term_vectors: TermVectors | None, rows: Views) -> Views:
    """Replace the main view's terms by their vectors, if there are any."""
    return rows.with_main(term_vectors(rows.main)) if term_vectors else rows


def _distilled(rows: sparse.csr_array, of_pages: np.ndarray, of_terms: np.ndarray) -> np.ndarray:
    """Return W, on the principal axes of the encodings."""
    # The terms supply the axes that a small sample lacks.
    axes = _principal_axes(np.vstack([of_pages, of_terms / len(of_terms) ** 0.5]), DIMENSIONS)
    of_pages, of_terms = of_pages @ axes, of_terms @ axes
    guess = rows @ of_terms
    agreement = np.vdot(guess, of_pages)
    scale = agreement / np.vdot(guess, guess) if agreement > 0 else 1  # as with tags but no text
    return scale * of_terms + ridge(rows, of_pages - scale * guess, RIDGE_STEPS)


def _principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    return with_fixed_signs(np.linalg.eigh(centred.T @ centred)[1][:, : -count - 1 : -1])


def _drawn(pages: pa.Table, share: float, seed: int) -> pa.Table:
    return pages.filter(draw(hash_strings(pages["id"]), seed, "encoder") < share)


def _openings(pages: pa.Table) -> pa.Array:
    texts = pc.utf8_slice_codeunits(pages["text"].fill_null(""), 0, OPENING_CHARACTERS)
    return pc.replace_substring(texts, WORD_BREAK, "").cast(pa.string()).combine_chunks()


def _sampled_rows(
    pages: pa.Table, text: TextView, share: float, seed: int
) -> tuple[pa.Table, sparse.csr_array]:
    pages = _drawn(pages, share, seed)
    pages = pages.filter(pc.greater(pc.binary_length(pc.utf8_trim_whitespace(pages["text"])), 0))
    table = pa.table({"id": pages["id"], "text": _openings(pages), LANGUAGE: pages[LANGUAGE]})
    return table, encode(pages, {MAIN: text}).main.astype(np.float32)


def _centred(vectors: np.ndarray, languages: Any) -> np.ndarray:
    """Take away each language's mean, which leaves what texts in different languages share."""
    codes, numbers, sizes = np.unique(
        np.asarray(languages), return_inverse=True, return_counts=True
    )
    means = group_means(vectors, numbers, len(codes))
    means[sizes < MIN_PER_LANGUAGE] = vectors.sum(axis=0) / max(len(vectors), 1)
    return unit_rows(vectors - means[numbers])
