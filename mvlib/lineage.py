"""What a fit inherits: the last published model, its ids, the user's names, and checkpoints.

Inside a model, groups (facets, clusters or nodes) go by position. Users see ids, which a group
takes over from the old one that is most like it. An id never goes to another subject,
and comes back if its pages do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

from mvlib.history import History, Members, SharedPages, no_members

Model = TypeVar("Model")
State = TypeVar("State")

# Two groups are alike if they share most leading terms, or some and half their members. As cosines:
MOST_TERMS, SOME_TERMS, HALF_MEMBERS = 0.6, 0.25, 0.5
# They are mostly the same pages if both have over half of the pages that either has.
MOST_PAGES = 0.5
# That says little unless the pages that were there both times are this share of the new group.
MIN_COMPARABLE = 0.1
# A number of groups that was chosen from the data stands until the choice is this far off.
SLACK = 0.15


class Numbered:
    """For models: the ids of their groups, which are the positions unless some were inherited."""

    names: tuple[str, ...]
    inherited_ids: np.ndarray | None

    @property
    def ids(self) -> np.ndarray:
        own = self.inherited_ids
        return np.arange(len(self.names), dtype=np.int32) if own is None else own


class Group(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def terms(self) -> list[str]: ...


class Roll(NamedTuple):
    """By position."""

    ids: np.ndarray
    names: tuple[str, ...]


class Overlap(NamedTuple):
    """How the old groups and the new ones share items. It adds up over blocks."""

    shared: np.ndarray  # (n_old, n_new)
    old_sizes: np.ndarray
    new_sizes: np.ndarray

    @classmethod
    def of(cls, old: Any, new: Any) -> "Overlap":
        """From the same items' weights in each, dense or sparse (n_items, n_groups)."""
        shared = (old**0.5).T @ new**0.5
        shared = shared.toarray() if sparse.issparse(shared) else shared
        return cls(shared, old.sum(axis=0), new.sum(axis=0))

    def cosines(self) -> np.ndarray:
        return self.shared / np.maximum(np.sqrt(np.outer(self.old_sizes, self.new_sizes)), 1e-12)


class Checkpoints:
    """The states of one fit, by name. These forget at once; `runs.checkpoints` has stored ones."""

    def load(self, name: str) -> Any:
        """The state that was last saved, or None."""

    def save(self, name: str, state: Any) -> None:
        pass

    def save_if_due(self, name: str, state: Any) -> None:
        """For a loop, whose steps may be quicker than saving."""

    def remember(self, name: str, compute: Callable[[], State]) -> State:
        state = self.load(name)
        if state is None:
            self.save(name, state := compute())
        return state


@dataclass(frozen=True)
class Lineage(Generic[Model]):
    parent: Model | None = None
    is_warm: bool = False  # whether the fit starts from the parent, or only takes ids from it
    next_id: int = 0
    names: Mapping[int, str] = field(default_factory=dict)  # the user's, by id
    terms: Mapping[int, list[str]] = field(default_factory=dict)  # of the parent's groups, by id
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    history: History = field(default_factory=History)
    save_history: Callable[[History], None] | None = None  # set if a later run will want it

    def hand_down(
        self,
        groups: Sequence[Group],
        overlap: Overlap | None,
        sample_members: Callable[[], Members] | None = None,
    ) -> Roll:
        """Give each group an id and a name. `overlap` is with the parent's groups, if any."""
        today = (
            sample_members() if sample_members and self.save_history else no_members(len(groups))
        )
        terms = [group.terms for group in groups]
        ids = self._inherited_ids(terms, overlap, today)
        ids[ids < 0] = self.next_id + np.arange(np.count_nonzero(ids < 0))
        if self.save_history:
            by_id = dict(zip(ids.tolist(), terms, strict=True))
            self.save_history(self.history.updated(by_id, today, self.names.keys()))
        return Roll(ids, tuple(map(self.names.get, ids.tolist(), (g.name for g in groups))))

    def _inherited_ids(
        self, terms: list[list[str]], overlap: Overlap | None, today: Members
    ) -> np.ndarray:
        """Return the id that each new group takes over, or -1."""
        ids = np.full(len(terms), -1, np.int32)
        live = self.parent.ids.tolist() if isinstance(self.parent, Numbered) else [*self.terms]
        known = [*dict.fromkeys([*live, *self.history.terms])]
        if not known:
            return ids
        old_terms = [self.terms.get(id) or self.history.terms.get(id, []) for id in known]
        by_model = np.zeros((len(known), len(terms)))
        by_model[: len(live)] = overlap.cosines() if overlap else 0
        is_named = np.isin(known, [*self.names])
        is_retired = np.arange(len(known)) >= len(live)
        shared = self.history.shared_pages(known, today)
        scores = _scores(by_model, _term_overlap(old_terms, terms), shared, is_named, is_retired)
        old, new = _best_pairs(scores)
        ids[new] = np.array(known)[old]
        return ids


NO_LINEAGE: Lineage[Any] = Lineage()


def steady(wanted: float, inherited: int | None) -> int:
    """How many groups to make. Without the slack, a corpus on a border would flip each night."""
    if inherited and abs(wanted - inherited) < max(SLACK * inherited, 0.75):
        return inherited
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

    `by_model` compares the new groups with the parent's placing of today's pages. Alone it would
    mislead. The parent must put a subject that it never saw somewhere, such as in the place of
    one that has gone, and it cannot place pages whose vectors were made anew.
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
