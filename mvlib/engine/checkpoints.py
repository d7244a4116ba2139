"""The interface through which a long fit saves its progress."""

from collections.abc import Callable
from typing import Any, TypeVar

State = TypeVar("State")


class Checkpoints:
    """The named states of one fit. This base class discards them; a subclass stores them."""

    def load(self, name: str) -> Any:
        """Return the state that was last saved, or None."""

    def save(self, name: str, state: Any) -> None:
        pass

    def save_if_due(self, name: str, state: Any) -> None:
        """Save unless the last save is too recent, for loops whose steps are quicker than that."""

    def remember(self, name: str, compute: Callable[[], State]) -> State:
        """Return the saved state, or compute and save it."""
        state = self.load(name)
        if state is None:
            self.save(name, state := compute())
        return state


NO_CHECKPOINTS = Checkpoints()
