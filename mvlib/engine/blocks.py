"""Blocks of matrix rows: the form in which the models see their data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from mvlib.engine.keys import count_blocks, draw, group_rows, hash_integers
from mvlib.engine.shards import Engine, Shards

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Rows:
    """Some items (pages or words): a key each, and a row each in every view."""

    keys: np.ndarray
    views: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(self.keys[rows], tuple(view[rows] for view in self.views))


def stack_rows(blocks: list[Rows]) -> Rows:
    views = zip(*(block.views for block in blocks), strict=True)
    return Rows(np.concatenate([block.keys for block in blocks]), tuple(map(stack, views)))


def stack(matrices: Any) -> Any:
    """Matrices of one kind, one below the other."""
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    return np.concatenate(matrices)


def shard_matrices(
    engine: Engine, *views: Matrix, keys: np.ndarray | None = None
) -> tuple[Shards[Rows], np.ndarray]:
    """Shard matrices that the driver holds. Also returns each row's place in the shards' order."""
    if keys is None:
        keys = hash_integers(np.arange(views[0].shape[0]))
    n_blocks = count_blocks(sum(8 * view.size for view in views))
    groups = dict(group_rows(keys, n_blocks))
    members = [groups.get(block, np.empty(0, int)) for block in range(n_blocks)]
    everything = Rows(keys, views)
    shards = engine.distribute([everything[rows] for rows in members])
    return shards, np.argsort(np.concatenate(members))


def sample_rows(
    shards: Shards[Rows],
    n_rows: int,
    size: int,
    seed: int,
    purpose: str,
    eligible: Callable[[Rows], np.ndarray] | None = None,
) -> Rows:
    """A uniform sample of `size` of the `n_rows` (eligible) rows, in random order."""
    # Oversample by six standard deviations, so that little more than the sample travels.
    share = (size + 6 * size**0.5 + 20) / max(n_rows, 1)
    drawn = stack_rows(shards.collect(_rows_below, share, seed, purpose, eligible))
    return drawn[np.argsort(draw(drawn.keys, seed, purpose), kind="stable")[:size]]


def _rows_below(
    block: Rows,
    share: float,
    seed: int,
    purpose: str,
    eligible: Callable[[Rows], np.ndarray] | None,
) -> Rows:
    drawn = block[np.flatnonzero(draw(block.keys, seed, purpose) < share)]
    return drawn[np.flatnonzero(eligible(drawn))] if eligible else drawn
