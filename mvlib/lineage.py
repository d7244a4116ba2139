"""What a fit inherits: the last published model, its ids, the user's names, and checkpoints.

Inside a model, groups (facets, clusters or nodes) go by position. Users see ids, which a group
takes over from the old one that held most of its members. An id is never given out twice.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

Model = TypeVar("Model")
State = TypeVar("State")

# The least cosine between two groups' memberships: about half of each, in common.
MIN_LIKENESS = 0.5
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

    def matches(self) -> tuple[np.ndarray, np.ndarray]:
        """(old, new) positions of the pairs that are most alike, with each group in one at most."""
        from scipy.optimize import linear_sum_assignment  # slow to import, and for the driver only

        norms = np.sqrt(np.outer(self.old_sizes, self.new_sizes))
        likeness = self.shared / np.maximum(norms, 1e-12)
        # Cubed, so that two loose pairs do not outweigh a close one.
        scores = np.where(likeness >= MIN_LIKENESS, likeness**3, 0)
        old, new = linear_sum_assignment(scores, maximize=True)
        return old[scores[old, new] > 0], new[scores[old, new] > 0]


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
        if overlap is not None:
            assert isinstance(self.parent, Numbered)
            old, new = overlap.matches()
            for id, position in zip(self.parent.ids[old].tolist(), new, strict=True):
                # The parent must put a subject that it never saw somewhere, such as in the place
                # of one that has gone. Their terms tell them apart.
                before, now = self.terms.get(id), groups[position].terms
                if not (before and now) or set(before) & set(now):
                    ids[position] = id
        ids[ids < 0] = self.next_id + np.arange(np.count_nonzero(ids < 0))
        return Roll(ids, tuple(map(self.names.get, ids.tolist(), (g.name for g in groups))))


NO_LINEAGE: Lineage[Any] = Lineage()


def steady(wanted: float, inherited: int | None) -> int:
    """How many groups to make. Without the slack, a corpus on a border would flip each night."""
    if inherited and abs(wanted - inherited) < max(SLACK * inherited, 0.75):
        return inherited
    return round(wanted)
