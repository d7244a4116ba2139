"""Which pages each group of a scheduled model has held, so that an id and its name follow them.

A history covers a bounded sample of the pages, and keeps retired groups, which may return.
"""

from collections.abc import Callable, Collection
from dataclasses import field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.keys import hash_strings
from mvlib.utils.matrices import one_hot
from mvlib.utils.packing import stored
from mvlib.utils.ranking import indices_in

SAMPLE_PAGES = 50_000  # that are present, and as many again that are not
MAX_RETIRED = 2000  # apart from those that have a name
UNSEEN = np.iinfo(np.int32).max


class Members(NamedTuple):
    """A sample of the pages, with their groups."""

    keys: np.ndarray  # sorted hashes of the pages' texts, since ids may be mere row numbers
    groups: sparse.csr_array  # (n_pages, n_groups), of ones


class SharedPages(NamedTuple):
    """Counts of sampled pages, for each pair of a known group (row) and a new one (column)."""

    both: np.ndarray
    either: np.ndarray  # of the pages that were there at both times
    new_sizes: np.ndarray  # (n_new,), of all of today's pages


_no_runs = partial(np.zeros, 0, np.int32)


@stored
class History:
    """The pages and groups that a stage's fits have seen. Runs count from 1."""

    run: int = 0
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    first_seen: np.ndarray = field(default_factory=_no_runs)  # each page's run
    last_seen: np.ndarray = field(default_factory=_no_runs)
    terms: dict[int, list[str]] = field(default_factory=dict)  # by id, as all below
    last_live: dict[int, int] = field(default_factory=dict)  # the last run that had the group
    members: dict[int, np.ndarray] = field(default_factory=dict)  # keys

    def shared_pages(self, ids: list[int], today: Members) -> SharedPages:
        first_seen = self._first_seen(today.keys)
        both, either = np.zeros((2, len(ids), today.groups.shape[1]))
        new_sizes_by_run = {
            run: (first_seen <= run) @ today.groups for run in set(self.last_live.values())
        }
        for row, id in enumerate(ids):
            if id in self.members:
                rows = indices_in(self.members[id], today.keys)
                rows = rows[rows >= 0]
                both[row] = today.groups[rows].sum(axis=0)
                either[row] = len(rows) + new_sizes_by_run[self.last_live[id]] - both[row]
        return SharedPages(both, either, today.groups.sum(axis=0))

    def updated(
        self, terms: dict[int, list[str]], today: Members, named: Collection[int]
    ) -> "History":
        """Add a run. `terms` has its groups by id, in the order of the columns of `today`."""
        run, first_seen = self.run + 1, self._first_seen(today.keys)
        members, by_group = dict(self.members), today.groups.tocsc()
        for id, rows in zip(terms, np.split(by_group.indices, by_group.indptr[1:-1]), strict=True):
            old = members.get(id, today.keys[:0])
            if id in named and id in members:
                # It takes only newcomers, or small steps could carry a name to other pages.
                rows = rows[first_seen[rows] > self.last_live[id]]
            else:
                old = old[indices_in(old, today.keys) < 0]  # a page that is away keeps its group
            members[id] = np.union1d(old, today.keys[rows])

        away = np.flatnonzero(indices_in(self.keys, today.keys) < 0)
        away = away[np.argsort(-self.last_seen[away], kind="stable")[:SAMPLE_PAGES]]
        keys, order = np.unique(np.r_[today.keys, self.keys[away]], return_index=True)
        last_live = self.last_live | dict.fromkeys(terms, run)
        ids = sorted(last_live, key=lambda id: (id not in named, -last_live[id], id))
        ids = ids[: len(terms) + len(named) + MAX_RETIRED]
        terms = self.terms | terms
        return History(
            run,
            keys,
            np.r_[np.minimum(first_seen, run), self.first_seen[away]][order],
            np.r_[np.full(len(today.keys), run, np.int32), self.last_seen[away]][order],
            {id: terms[id] for id in ids},
            {id: last_live[id] for id in ids},
            {id: members[id][indices_in(members[id], keys) >= 0] for id in ids},
        )

    def _first_seen(self, keys: np.ndarray) -> np.ndarray:
        return np.append(self.first_seen, np.int32(UNSEEN))[indices_in(keys, self.keys)]


def sample_members(
    pages: Shards[pa.Table],
    placements: Shards[Any],
    n_groups: int,
    routes: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Members:
    """Sample the pages with their groups, in two passes.

    In a tree, `routes` gives the nodes down to each leaf: (n_pages, n_levels), with -1 for none.
    """
    samples = pages.zip(placements).collect(_sample, SAMPLE_PAGES / pages.sum(len))
    keys, groups = map(np.concatenate, zip(*samples, strict=True))
    keys, first = np.unique(keys, return_index=True)
    return Members(keys, one_hot(routes(groups[first]), n_groups))


def _sample(block: tuple[pa.Table, Any], share: float) -> tuple[np.ndarray, np.ndarray]:
    """Take the smallest keys, so that the samples of different runs hold the same pages."""
    pages, placement = block
    has_text = pc.binary_length(pages["text"]).to_numpy() > 0
    keys = np.where(has_text, hash_strings(pages["text"]), hash_strings(pages["id"]))
    keys, rows = np.unique(keys, return_index=True)
    is_drawn = keys / 2.0**64 <= share
    return keys[is_drawn], placement.group[rows[is_drawn]]
