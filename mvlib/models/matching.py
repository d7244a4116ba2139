"""Id matching: what a fit takes over from the previous one.

Inside a model, groups (facets, clusters or nodes) go by position. Users see ids, which a group
takes over from the old one that is most like it. An id never goes to another subject,
and comes back if its pages do.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.engine.checkpoints import NO_CHECKPOINTS, Checkpoints
from mvlib.features.encoders import Encodings
from mvlib.models.history import History, Members, SharedPages
from mvlib.utils.ranking import TopK

# Two groups are alike if they share most leading terms, or some and half their members. As cosines:
MOST_TERMS, SOME_TERMS, HALF_MEMBERS = 0.6, 0.25, 0.5
# They are mostly the same pages if both have over half of the pages that either has.
MOST_PAGES = 0.5
# That says little unless the pages that were there both times are this share of the new group.
MIN_COMPARABLE = 0.1
# A number of groups that was chosen from the data stands until the choice is this far off.
HYSTERESIS = 0.15


class Overlap(NamedTuple):
    """How the old groups and the new ones share items. Those of disjoint blocks add up."""

    shared: np.ndarray  # (n_old, n_new)
    old_sizes: np.ndarray
    new_sizes: np.ndarray

    @classmethod
    def of(cls, old: Any, new: Any) -> "Overlap":
        """Compare the same items' weights in each, dense or sparse (n_items, n_groups)."""
        shared = (old**0.5).T @ new**0.5
        shared = shared.toarray() if sparse.issparse(shared) else shared
        return cls(shared, old.sum(axis=0), new.sum(axis=0))

    def cosines(self) -> np.ndarray:
        return self.shared / np.maximum(np.sqrt(np.outer(self.old_sizes, self.new_sizes)), 1e-12)


class Matched(NamedTuple):
    """The new groups' ids and names, by position."""

    ids: np.ndarray
    names: list[str]
    history: History | None

    def with_ids(self, table: pa.Table) -> pa.Table:
        """Replace positions by ids, in the first column and in any other that refers to groups."""
        for place, name in enumerate(table.column_names):
            if not place or name in ("parent", "duplicate_of"):
                table = table.set_column(place, name, pa.array(self.ids).take(table[name]))
        return table

    def groups(self, table: pa.Table) -> pa.Table:
        """Give the table of groups its ids and names."""
        place = table.column_names.index("name")
        return self.with_ids(table.set_column(place, "name", [self.names]))

    def examples(self, top: TopK) -> pa.Table:
        """Return the typical pages of each group as the table `examples`."""
        shown = [name for name in top.rows.column_names if name not in ("score", "row")]
        return self.with_ids(top.rows.select(shown))


@dataclass(frozen=True)
class Previous:
    """The previous run's model, ids, names and checkpoints, which a fit goes on from."""

    model: Any = None
    warm_start: bool = False  # whether the fit starts from the model, or only takes ids from it
    next_id: int = 0
    names: Mapping[int, str] = field(default_factory=dict)  # the user's, by id
    checkpoints: Checkpoints = NO_CHECKPOINTS
    history: History | None = None  # None if no later run will want one
    encodings: Encodings | None = None

    def match(
        self,
        groups: pa.Table,
        overlap: Overlap | None,
        sample_members: Callable[[], Members] | None = None,
    ) -> Matched:
        """Give an id and a name to each row of `groups`, which has `name` and `terms`.

        `overlap` is between the previous model's groups and these.
        """
        history, terms = self.history, groups["terms"].to_pylist()
        nobody = Members(np.zeros(0, np.uint64), sparse.csr_array((0, len(groups))))
        today = sample_members() if sample_members and history else nobody
        ids = self._previous_ids(terms, overlap, today)
        ids[ids < 0] = self.next_id + np.arange(np.count_nonzero(ids < 0))
        if history:
            by_id = dict(zip(ids.tolist(), terms, strict=True))
            history = history.updated(by_id, today, self.names.keys())
        names = list(map(self.names.get, ids.tolist(), groups["name"].to_pylist()))
        return Matched(ids, names, history)

    def _previous_ids(
        self, terms: list[list[str]], overlap: Overlap | None, today: Members
    ) -> np.ndarray:
        """Return the id that each new group takes over, or -1."""
        ids = np.full(len(terms), -1, np.int32)
        groups = self.model.groups.to_pylist() if self.model else []
        live = {group[self.model.kind.group]: group["terms"] for group in groups}
        history = self.history or History()
        known = [*dict.fromkeys([*live, *history.terms])]
        if not known:
            return ids
        old_terms = [live.get(id) or history.terms.get(id, []) for id in known]
        by_model = np.zeros((len(known), len(terms)))
        by_model[: len(live)] = overlap.cosines() if overlap else 0
        is_named = np.isin(known, [*self.names])
        is_retired = np.arange(len(known)) >= len(live)
        shared = history.shared_pages(known, today)
        scores = _scores(by_model, _term_overlap(old_terms, terms), shared, is_named, is_retired)
        old, new = _best_pairs(scores)
        ids[new] = np.array(known)[old]
        return ids


FIRST_FIT = Previous()


def steady_count(wanted: float, previous: int | None) -> int:
    """Keep a near enough number of groups, or a borderline corpus would flip each night."""
    if previous and abs(wanted - previous) < max(HYSTERESIS * previous, 0.75):
        return previous
    return round(wanted)


def _term_overlap(old: list[list[str]], new: list[list[str]]) -> Overlap:
    rows = [(term, group) for group, terms in enumerate([*old, *new]) for term in terms]
    numbers = {term: number for number, (term, _) in enumerate(rows)}
    cells = [numbers[term] for term, _ in rows], [group for _, group in rows]
    has = sparse.csc_array((np.ones(len(rows)), cells), (len(rows), len(old) + len(new)))
    return Overlap.of(has[:, : len(old)], has[:, len(old) :])


def _scores(
    by_model: np.ndarray,
    terms: Overlap,
    pages: SharedPages,
    is_named: np.ndarray,
    is_retired: np.ndarray,
) -> np.ndarray:
    """Return (n_known, n_new) scores, which are 0 where a new group may not take an old one's id.

    `by_model` compares the new groups with the previous model's placing of today's pages. Alone it
    would mislead. That model must put a subject that it never saw somewhere, such as in the place
    of one that has gone, and it cannot place pages whose vectors were made anew.
    """
    has_terms = np.outer(terms.old_sizes, terms.new_sizes) > 0
    by_terms = np.where(has_terms, terms.cosines(), by_model)
    are_alike = (by_terms >= MOST_TERMS) | ((by_model >= HALF_MEMBERS) & (by_terms >= SOME_TERMS))

    jaccard = pages.both / np.maximum(pages.either, 1)
    are_comparable = pages.either > MIN_COMPARABLE * pages.new_sizes
    keeps_subject = (pages.both > MOST_PAGES * pages.new_sizes) | (by_terms >= SOME_TERMS)
    are_same = are_comparable & (jaccard > MOST_PAGES) & keeps_subject
    # A likeness will not do for a name, or for a return, where the pages themselves can tell.
    are_alike &= ~(are_comparable & (is_named | is_retired)[:, None])
    # Powers, so that two loose pairs do not outweigh a close one. Likeness scores 8 at most.
    by_pages = are_same * 8 * (2 * jaccard + is_named[:, None]) ** 3
    return by_pages + (are_alike | are_same) * (by_model + by_terms) ** 3


def _best_pairs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (old, new) positions of the best pairs, with each group in one at most."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and for the driver only

    old, new = linear_sum_assignment(scores, maximize=True)
    return old[scores[old, new] > 0], new[scores[old, new] > 0]
