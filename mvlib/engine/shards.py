"""The operations that every engine offers to the algorithms.

Each operation calls `function(block, *shared)` once per block. `shared` is the model: it is sent
to each executor once, and freed afterwards. Functions must be pure, since a task may run twice,
and must leave the block and the model unchanged.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

Block = TypeVar("Block", covariant=True)
Other = TypeVar("Other")
Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Shards(ABC, Generic[Block]):
    """An ordered collection of blocks. Its memory is freed once nothing refers to it."""

    engine: "Engine"

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of blocks."""

    @abstractmethod
    def map(self, function: Callable[..., Result], *shared: Any) -> "Shards[Result]":
        """Compute a new block from each block, eagerly, and cache the results."""

    @abstractmethod
    def regroup(
        self,
        split: Callable[..., Iterable[tuple[int, Piece]]],
        merge: Callable[[list[Piece]], Result],
        n_groups: int,
        *shared: Any,
    ) -> "Shards[Result]":
        """Shuffle: `split` yields (group, piece), and `merge` makes block `group` of its pieces.

        Pieces arrive in the order of their source blocks; a group may get none.
        """

    @abstractmethod
    def sum(self, function: Callable[..., Result], *shared: Any) -> Result:
        """Add up one result per block, to the same bits on every engine and partitioning.

        A result is anything with `+`, or a tuple or dict of results. The driver receives
        at most two results' worth.
        """

    @abstractmethod
    def collect(self, function: Callable[..., Result], *shared: Any) -> list[Result]:
        """Bring one result per block to the driver. Together they must stay small."""

    @abstractmethod
    def zip(self, other: "Shards[Other]") -> "Shards[tuple[Block, Other]]":
        """Pair the blocks of two collections of one length."""

    @abstractmethod
    def numbered(self) -> "Shards[tuple[int, Block]]":
        """Pair each block with its position."""


class Engine(ABC):
    name: str
    largest_sum = 0  # the bytes that a pass of the current fit adds up; see `capacity.check_memory`
    is_local = True  # whether all work is done on this machine

    @property
    @abstractmethod
    def cores(self) -> int:
        """The number of blocks that can be worked on at once."""

    @abstractmethod
    def distribute(self, blocks: Sequence[Other]) -> Shards[Other]:
        """Shard blocks that the driver holds: file splits, or a small matrix's rows."""

    def check_executors(self, n_tasks: int) -> None:  # noqa: B027
        """Run `n_tasks` tasks, and raise if any of them cannot import this version of mvlib."""


def call_shared(block: Any, function: Callable[[Any], Result]) -> Result:
    """Let a model that is a function be an operation's `shared` value, and so be broadcast."""
    return function(block)
