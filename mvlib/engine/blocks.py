"""Blocks of matrix rows: the form in which the models see their data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from mvlib.engine.keys import count_blocks, draw, group_rows
from mvlib.engine.shards import Engine, Shards
from mvlib.engine.sums import add
from mvlib.utils.matrices import chunks, stack

Block = TypeVar("Block", bound="Rows")


@dataclass(frozen=True)
class Rows:
    """A block of items (pages or words), each with a key.

    A subclass adds fields: each is a matrix with a row per item, a dict of such matrices, or None.
    """

    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return _by_field(lambda matrices: matrices[0][rows], [self])


def stack_rows(blocks: Sequence[Block]) -> Block:
    """Join blocks of one class, one below the other."""
    return _by_field(stack, blocks)


def sum_by_chunks(block: Rows, function: Callable[..., Any], *shared: Any) -> Any:
    """Compute `function(block, *shared)` a few rows at a time, if its results add up."""
    return reduce(add, (function(block[chunk], *shared) for chunk in chunks(len(block))))


def shard_rows(engine: Engine, rows: Block) -> tuple[Shards[Block], np.ndarray]:
    """Shard rows that the driver holds. Return the shards, and each row's index within them."""
    sizes: list[int] = []
    _by_field(lambda matrices: sizes.append(matrices[0].size), [rows])
    n_blocks = count_blocks(8 * (sum(sizes) - len(rows)))
    groups = dict(group_rows(rows.keys, n_blocks))
    members = [groups.get(block, np.empty(0, int)) for block in range(n_blocks)]
    return engine.distribute([rows[some] for some in members]), np.argsort(np.concatenate(members))


def sample_rows(
    shards: Shards[Block],
    n_rows: int,
    size: int,
    seed: int,
    purpose: str,
    eligible: Callable[[Block], np.ndarray] | None = None,
) -> Block:
    """Return a uniform sample of `size` of the `n_rows` (eligible) rows, in random order."""
    # Oversample by six standard deviations, so that little more than the sample travels.
    share = (size + 6 * size**0.5 + 20) / max(n_rows, 1)

    def candidates(block: Block, eligible: Callable[[Block], np.ndarray] | None) -> Block:
        drawn = block[np.flatnonzero(draw(block.keys, seed, purpose) < share)]
        return drawn[np.flatnonzero(eligible(drawn))] if eligible else drawn

    drawn = stack_rows(shards.collect(candidates, eligible))
    return drawn[np.argsort(draw(drawn.keys, seed, purpose), kind="stable")[:size]]


def _by_field(function: Callable[[Sequence[Any]], Any], values: Sequence[Any]) -> Any:
    """Combine blocks of one class, by calling `function` on each set of matching matrices."""
    first = values[0]
    if isinstance(first, Rows):
        return type(first)(**_by_field(function, list(map(vars, values))))
    if isinstance(first, dict):
        return {name: _by_field(function, [value[name] for value in values]) for name in first}
    return None if first is None else function(values)
