"""What a report says, apart from how it looks. Every string is plain text, never markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Item(NamedTuple):
    """A word, tag or page in a list, perhaps with a figure and a link."""

    text: str
    detail: str = ""
    href: str | None = None

    @classmethod
    def page(cls, id: str, snippet: str) -> "Item":
        """Show a page by its snippet. Only http(s) ids become links."""
        href = id if id.lower().startswith(("http://", "https://")) else None
        shown = id.partition("://")[2] if href else id
        return cls(snippet or shown, shown if snippet else "", href)


class Card(NamedTuple):
    """One facet, cluster or word. `href="#anchor"` links to it."""

    anchor: str
    title: str
    subtitle: str
    inline: Mapping[str, Sequence[Item]]  # label -> short items, run together
    stacked: Mapping[str, Sequence[Item]]  # label -> long items, one a line

    @property
    def link(self) -> Item:
        return Item(self.title, href=f"#{self.anchor}")


class Cards(NamedTuple):
    """A searchable grid of cards."""

    title: str
    cards: Sequence[Card]
    note: str = ""


class Branch(NamedTuple):
    depth: int  # from 1
    size: int
    card: Card


class Outline(NamedTuple):
    """A searchable, collapsible tree. Each branch is followed by those below it."""

    title: str
    branches: Sequence[Branch]
    note: str = ""


class Region(NamedTuple):
    """One group's dots on a map, each (x, y, the page's first words) with x and y from 0 to 1."""

    label: Item
    dots: Sequence[tuple[float, float, str]]


class PageMap(NamedTuple):
    title: str
    regions: Sequence[Region]
    note: str = ""


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float | Item]]
    note: str = ""


class Plot(NamedTuple):
    """Lines of (x values, y values), by label."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    note: str = ""
    log_x: bool = False
    log_y: bool = False


Section = Cards | Outline | PageMap | Table | Plot


@dataclass
class Report:
    """The terminal shows the title, facts, warnings and highlights; the page shows the sections."""

    title: str = ""
    facts: dict[str, str | int | float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    highlights: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    appendix: list[Table] = field(default_factory=list)  # shown last: what was read and skipped
