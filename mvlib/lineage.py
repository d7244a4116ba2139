"""What a fit inherits: the last published model, its ids, the user's names, and checkpoints.

Inside a model, groups (facets, clusters or nodes) go by position. Users see ids, which a group
takes over from the old one that is most like it. An id is never given out twice.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

Model = TypeVar("Model")
State = TypeVar("State")

# Two groups are alike if they share most leading terms, or some and half their members. As cosines:
MOST_TERMS, SOME_TERMS, HALF_MEMBERS = 0.6, 0.25, 0.5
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

    def hand_down(self, groups: Sequence[Group], overlap: Overlap | None) -> Roll:
        """`overlap` is with the parent's groups, if there is a parent."""
        ids = np.full(len(groups), -1, np.int32)
        old_ids = self.parent.ids.tolist() if isinstance(self.parent, Numbered) else [*self.terms]
        if old_ids:
            terms = [self.terms.get(id, []) for id in old_ids], [group.terms for group in groups]
            old, new = _match(overlap, _term_overlap(*terms))
            ids[new] = np.array(old_ids)[old]
        ids[ids < 0] = self.next_id + np.arange(np.count_nonzero(ids < 0))
        return Roll(ids, tuple(map(self.names.get, ids.tolist(), (g.name for g in groups))))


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


def _match(members: Overlap | None, terms: Overlap) -> tuple[np.ndarray, np.ndarray]:
    """(old, new) positions of the pairs that are most alike, with each group in one at most.

    Members alone would mislead. The parent must put a subject that it never saw somewhere, such
    as in the place of one that has gone, and it cannot place pages whose vectors were made anew.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and for the driver only

    by_members = members.cosines() if members else 0
    has_terms = np.outer(terms.old_sizes, terms.new_sizes) > 0
    by_terms = np.where(has_terms, terms.cosines(), by_members)
    are_alike = (by_terms >= MOST_TERMS) | ((by_members >= HALF_MEMBERS) & (by_terms >= SOME_TERMS))
    # Cubed, so that two loose pairs do not outweigh a close one.
    scores = are_alike * (by_members + by_terms) ** 3
    old, new = linear_sum_assignment(scores, maximize=True)
    return old[are_alike[old, new]], new[are_alike[old, new]]
