"""A corpus in a space of its own: where clustering and the taxonomy both start."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.clustering.embeddings import Concatenation, Embedding
from mvlib.clustering.space import IS_USABLE, FittedSpace, Space, Views, fit_space, fit_views
from mvlib.clustering.views import PageView, encode
from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.errors import MvlibError
from mvlib.kcca.model import KCCA_CLASSES
from mvlib.lineage import Lineage
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.terms import TermSettings
from mvlib.sites import Distinct, SiteLines, distinct_pages

UNASSIGNED = -1
OK, NOTHING_USABLE = "ok", "no usable words or tags"

Placed = tuple[pa.Table, Rows]  # pages, and their positions


@dataclass(frozen=True)
class PageSpace(Space):
    """A space in which a site's menus and footers do not move its pages."""

    site_lines: SiteLines
    with_words: bool  # whether positions have a third view: the main one's sparse unit rows

    def __call__(self, pages: pa.Table) -> Rows:
        rows = encode(self.site_lines.strip(pages), self.views)
        positions = self.embed(rows)
        if not self.with_words:
            return positions
        words = sparse.csr_array(Concatenation()(Rows(rows.keys, rows.views[:1])))
        return Rows(positions.keys, (*positions.views, words))

    @property
    def columns(self) -> list[str]:
        """The input columns that it reads, apart from text and tags."""
        return [view.column for view in self.views if view.column not in ("text", "tags")]

    @property
    def needed_and_optional(self) -> tuple[list[str], list[str]]:
        """Of those, new pages must have the main view's; any other may have gaps throughout."""
        main = self.views[0].column
        return [c for c in self.columns if c == main], [c for c in self.columns if c != main]


SPACE_CLASSES = (PageSpace, SiteLines, *get_args(PageView), *get_args(Embedding), *KCCA_CLASSES)
CHECKPOINT_CLASSES = (Views, FittedSpace, Space)


class Positioned(NamedTuple):
    """A corpus in the space that was fitted to it."""

    space: PageSpace
    fitted: FittedSpace
    views: Views
    distinct: Distinct
    placed: Shards[Placed]  # every page
    examples: Shards[Placed]  # the distinct pages
    usable: Shards[Rows]  # the examples' positions that mean anything
    n_usable: int


def position_pages(
    pages: Shards[pa.Table],
    settings: ClusterSettings,
    terms: TermSettings,
    seed: int,
    lineage: Lineage[Any],
    with_words: bool = False,
) -> Positioned:
    """Fit a space to the distinct pages, with room for `settings.k` clusters, and place all."""
    if settings.k and settings.k > (n_pages := pages.sum(len)):
        raise MvlibError(
            f"{n_pages:,} pages cannot make {settings.k:,} clusters. Lower k, or leave it out."
        )
    settings = with_room_for_k(settings, settings.k or 1)
    distinct = distinct_pages(pages, ["tags", *settings.columns])
    remember = lineage.checkpoints.remember
    start = lineage.parent.space if lineage.parent and lineage.is_warm else None
    views = remember("views", lambda: fit_views(distinct.pages, settings, terms))
    fitted = remember("space", lambda: fit_space(distinct.pages, views, settings, seed, start))
    space = PageSpace(fitted.space.views, fitted.space.embedding, distinct.site_lines, with_words)

    positions = distinct.pages.map(place, replace(space, site_lines=SiteLines()))
    examples = distinct.pages.zip(positions)
    placed = examples if distinct.pages is pages else pages.zip(pages.map(place, space))
    usable = positions.map(usable_rows)
    return Positioned(space, fitted, views, distinct, placed, examples, usable, usable.sum(len))


def place(pages: pa.Table, space: Space) -> Rows:
    return space(pages)


def usable_rows(positions: Rows) -> Rows:
    return positions[np.flatnonzero(positions.views[IS_USABLE])]


def with_room_for_k(settings: ClusterSettings, k: int) -> ClusterSettings:
    """k clusters cannot be told apart in much fewer than k directions, or by fewer landmarks."""
    n_components, n_landmarks = max(settings.n_components, k), max(settings.n_landmarks, 3 * k)
    return settings.model_copy(update={"n_components": n_components, "n_landmarks": n_landmarks})
