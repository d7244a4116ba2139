"""Rows with several named views, of which only the main one must be complete."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mvlib.engine.blocks import Rows
from mvlib.utils.matrices import Matrix

MAIN = "<main>"


@dataclass(frozen=True)
class Views(Rows):
    """A matrix per view, MAIN first. In a side view, an empty or NaN row is missing."""

    views: dict[str, Any]

    @property
    def main(self) -> Any:
        return self.views[MAIN]

    @property
    def sides(self) -> dict[str, Any]:
        return sides_of(self.views)

    def with_main(self, main: Matrix) -> "Views":
        return Views(self.keys, self.views | {MAIN: main})

    def main_only(self) -> "Views":
        return Views(self.keys, {MAIN: self.main})


def sides_of(by_view: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the main view's entry."""
    return {name: value for name, value in by_view.items() if name != MAIN}
