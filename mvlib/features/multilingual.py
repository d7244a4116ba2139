"""Embedding spaces for a corpus in several languages.

Pages in two languages share few words, so in one space, language hides all other differences. Each
language therefore gets a space of its own, unless shared tags or an encoder relate their pages.
"""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib import progress
from mvlib.clustering.positions import UNASSIGNED, Positions
from mvlib.engine import Shards
from mvlib.engine.keys import hash_strings
from mvlib.features.distillation import EncodedSample
from mvlib.features.screening import unrelated_tags
from mvlib.features.space import (
    AvailableViews,
    FittedSpace,
    NothingToCluster,
    Space,
    fit_space,
    fit_views,
)
from mvlib.features.views import PageView, TagView
from mvlib.kcca.graph import EVEN, GRADED
from mvlib.settings.cluster import ClusterModelSettings
from mvlib.text.language import LANGUAGE, by_frequency, count_languages
from mvlib.utils.languages import NAMES
from mvlib.utils.matrices import dense, group_sums, reciprocal, unit_rows
from mvlib.utils.packing import stored

# A corpus is mixed if its second language has the first share of its pages, or all others the next.
SECOND_SHARE, OTHERS_SHARE = 0.02, 0.05
# A language is a group of its own with this share, and this many pages. The rest form one more.
MIN_SHARE, MIN_PAGES, MAX_LANGUAGES = 0.005, 5, 30
OTHERS = "Other languages"
# Tags tie a language to the rest if this share of its pages have a tag that the rest use too.
MIN_TYING_SHARE = 0.2
TIED_SHARE = 0.9  # of all pages must be in such languages
# A scheduled run keeps the last one's choices until a share is this many times past its limit.
HYSTERESIS = 2
# The length of a page's language coordinate, against 1 for its subject: k-means splits it first.
LANGUAGE_WEIGHT = 3


@stored
class LanguageGroups:
    """The sizeable languages, largest first. A last group holds all others."""

    codes: tuple[str, ...]

    @classmethod
    def of(cls, n_pages: Counter[str], previous: Any = None) -> "LanguageGroups | None":
        """Group the languages that have these numbers of pages; None unless they are mixed."""
        total, counts = n_pages.total(), by_frequency(n_pages)
        earlier = getattr(previous, "languages", None)
        others = np.array([*counts.values(), 0][1:]) / total * _favour(previous, bool(earlier))
        is_mixed = others.sum() >= OTHERS_SHARE or others[0] >= SECOND_SHARE
        codes = [
            code
            for code, n in counts.items()
            if n * (HYSTERESIS if earlier and code in earlier.codes else 1)
            >= max(MIN_PAGES, MIN_SHARE * total)
        ]
        if is_mixed and codes and total - counts[codes[0]] >= MIN_PAGES:
            return cls(tuple(codes[:MAX_LANGUAGES]))
        return None

    def __len__(self) -> int:
        return len(self.codes) + 1

    @property
    def names(self) -> list[str]:
        return [*(NAMES[code] for code in self.codes), OTHERS]

    def __call__(self, pages: pa.Table) -> np.ndarray:
        """Return each page's group."""
        places = pc.index_in(pages[LANGUAGE], pa.array(self.codes))
        return places.fill_null(len(self.codes)).to_numpy()


@stored
class SeparateSpaces:
    """A space for each language. They share coordinates, and the last ones tell the language."""

    languages: LanguageGroups
    spaces: dict[str, Space]  # by name; a group with too few words has none
    shape: tuple[int, int]  # the most coordinates, and the most words

    @property
    def views(self) -> dict[str, PageView]:
        return {name: view for space in self.spaces.values() for name, view in space.views.items()}

    def __call__(self, pages: pa.Table) -> Positions:
        groups, (n_coordinates, n_words) = self.languages(pages), self.shape
        points = np.zeros((len(pages), n_coordinates + len(self.languages)), np.float32)
        is_usable = np.zeros(len(pages), bool)
        terms: dict[str, sparse.csr_array] = {}
        for group, name in enumerate(self.languages.names):
            if name in self.spaces:
                rows = np.flatnonzero(groups == group)
                own = self.spaces[name](pages.take(rows))
                points[rows, : own.points.shape[1]], is_usable[rows] = own.points, own.is_usable
                points[rows, n_coordinates + group] = LANGUAGE_WEIGHT * own.is_usable
                for field in "words", "counts":
                    if (matrix := getattr(own, field)) is not None:
                        placed = _in_rows(matrix, rows, (len(pages), n_words))
                        terms[field] = terms[field] + placed if field in terms else placed
        return Positions(hash_strings(pages["id"]), unit_rows(points), is_usable, **terms)

    @property
    def is_informed(self) -> bool:
        return next(iter(self.spaces.values())).is_informed


@stored
class JoinedSpace:
    """One space for languages that tags or an encoder relate, less the mean position of each."""

    languages: LanguageGroups
    space: Space
    means: np.ndarray  # (n_groups, n_dimensions)

    @property
    def views(self) -> dict[str, PageView]:
        return self.space.views

    @property
    def is_informed(self) -> bool:
        return self.space.is_informed

    def __call__(self, pages: pa.Table) -> Positions:
        positions = self.space(pages)
        points = unit_rows(positions.points - self.means[self.languages(pages)])
        return replace(positions, points=points * positions.is_usable[:, None])


AnySpace = Space | SeparateSpaces | JoinedSpace


def fit_any_space(
    pages: Shards[pa.Table],
    views: AvailableViews,
    settings: ClusterModelSettings,
    previous: AnySpace | None,
    with_words: bool,
    encoded: EncodedSample | None,
) -> FittedSpace:
    """Fit the kind of space that suits the pages' languages. Vectors and sparse rows need none."""
    n_pages = pages.sum(count_languages)
    is_of_words = settings.language == "auto" and settings.has_kernel and not settings.vectors
    languages = LanguageGroups.of(n_pages, previous) if is_of_words else None
    least = MIN_TYING_SHARE / _favour(previous, isinstance(previous, JoinedSpace))
    if languages and not encoded and not _are_tied(pages, languages, views, least, settings.seed):
        return _fit_separately(pages, languages, n_pages, settings, previous, with_words)
    start = previous.space if isinstance(previous, JoinedSpace) else previous
    start = start if isinstance(start, Space) else None
    linking = EVEN if languages else GRADED  # each language has only a share of the landmarks
    fitted = fit_space(pages, views, settings, start, with_words, encoded, linking)
    if not languages:
        return fitted
    sums, sizes = pages.sum(_sum_positions, fitted.space, languages)
    means = (sums * reciprocal(sizes)[:, None]).astype(np.float32)
    return replace(fitted, space=JoinedSpace(languages, fitted.space, means))


def _favour(previous: AnySpace | None, was_so: bool) -> float:
    """Return the factor by which a previous fit tips a share towards its own finding."""
    return 1 if previous is None else HYSTERESIS if was_so else 1 / HYSTERESIS


def _fit_separately(
    pages: Shards[pa.Table],
    languages: LanguageGroups,
    n_pages: Counter[str],
    settings: ClusterModelSettings,
    previous: AnySpace | None,
    with_words: bool,
) -> FittedSpace:
    """Fit each language's space. The findings about views are those of the largest."""
    sizes = [n_pages[code] for code in languages.codes]
    shares = np.sqrt([*sizes, n_pages.total() - sum(sizes)])
    earlier = previous.spaces if isinstance(previous, SeparateSpaces) else {}
    fits = {}
    for group in progress.steps(np.flatnonzero(shares).tolist()):
        name, own = languages.names[group], pages.map(_in_group, languages, group)
        max_terms = math.ceil(settings.max_terms * shares[group] / shares.sum())
        sized = settings.model_copy(update={"max_terms": max_terms})
        with suppress(NothingToCluster):
            fits[name] = fit_space(own, fit_views(own, sized), sized, earlier.get(name), with_words)
    if not fits:
        raise NothingToCluster(
            "There is nothing to cluster by: no word occurs twice in a language."
        )
    spaces = {name: fitted.space for name, fitted in fits.items()}
    none = pages.collect(lambda block: block.take(np.zeros(0, int)))[0]
    widths = [
        (own.points.shape[1], own.counts.shape[1] if settings.is_on_graph else 0)
        for own in (space(none) for space in spaces.values())
    ]
    shape = tuple(np.max(widths, axis=0).tolist())
    return replace(next(iter(fits.values())), space=SeparateSpaces(languages, spaces, shape))


def _are_tied(
    pages: Shards[pa.Table],
    languages: LanguageGroups,
    views: AvailableViews,
    least: float,
    seed: int,
) -> bool:
    """Return whether in nearly every language, a share `least` has tags that another one uses."""
    if not len(views.tags.tags):
        return False
    tags = views.tags.ignoring(unrelated_tags(pages, views.text.without_tags(), views.tags, seed))
    uses = pages.sum(
        lambda block, tags: dense(group_sums(tags.count(block), languages(block), len(languages))),
        tags,
    )
    n_tying, sizes = pages.sum(_count_tying, languages, tags, uses.sum(axis=0) > uses)
    return sizes @ (n_tying >= least * sizes) >= TIED_SHARE * sizes.sum()


def _count_tying(
    pages: pa.Table, languages: LanguageGroups, tags: TagView, is_shared: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Count by group the pages with a tag that `is_shared` marks for their group, and all pages."""
    groups, cells = languages(pages), tags.count(pages).tocoo()
    tying = np.unique(cells.row[is_shared[groups[cells.row], cells.col]])
    return tuple(np.bincount(some, minlength=len(languages)) for some in (groups[tying], groups))


def _in_rows(
    matrix: sparse.csr_array, rows: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    cells = matrix.tocoo()
    return sparse.csr_array((cells.data, (rows[cells.row], cells.col)), shape)


def _in_group(pages: pa.Table, languages: LanguageGroups, group: int) -> pa.Table:
    return pages.filter(languages(pages) == group)


def _sum_positions(pages: pa.Table, space: Space, languages: LanguageGroups) -> Any:
    positions = space(pages)
    groups = np.where(positions.is_usable, languages(pages), UNASSIGNED)
    parts = positions.points.astype(float), np.ones(len(pages))
    return tuple(group_sums(part, groups, len(languages)) for part in parts)
