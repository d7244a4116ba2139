"""The interface through which a long fit saves its progress."""

from collections.abc import Callable
from typing import Any, TypeVar

State = TypeVar("State")


class Checkpoints:
    """The states of one fit, by name. This class forgets them; a subclass stores them."""

    def load(self, name: str) -> Any:
        """Return the state that was last saved, or None."""

    def save(self, name: str, state: Any) -> None:
        pass

    def save_if_due(self, name: str, state: Any) -> None:
        """Save from within a loop, whose steps may be quicker than saving."""

    def remember(self, name: str, compute: Callable[[], State]) -> State:
        """Return the saved state, or compute and save it."""
        state = self.load(name)
        if state is None:
            self.save(name, state := compute())
        return state


NO_CHECKPOINTS = Checkpoints()
