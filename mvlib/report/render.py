"""A report as one offline HTML page, as a fragment for a notebook, and for the terminal."""

import base64
from dataclasses import replace
from typing import Any

import jinja2

from mvlib.report.content import Cards, Item, Outline, Report, Section, Table
from mvlib.report.plots import draw_plot, place_labels

MAX_BYTES = 9_500_000
MAX_HIGHLIGHTS = 12
# Users' words, tags and ids may have any length.
MAX_CHARACTERS = 300
MAX_LINK_CHARACTERS = 2000
SHORTENED = " Only the first are shown, to keep this page small; the result's tables have them all."
_LISTS: dict[type, str] = {Cards: "cards", Outline: "branches", Table: "rows"}


def render_html(report: Report) -> str:
    """Render the HTML page. While it is too large, its longest list loses a third."""
    while len((page := _render("report.html", report)).encode()) > MAX_BYTES:
        longest = max(report.sections, key=_length)
        sections = [_shortened(s) if s is longest else s for s in report.sections]
        report = replace(report, sections=sections)
    return page


def render_fragment(report: Report) -> str:
    """Render the facts, tables and outlines, with no script or style that affects a notebook."""
    return _render("fragment.html", report)


def render_summary(report: Report) -> str:
    width = max(map(len, report.facts), default=0)
    lines = [report.title]
    lines += [f"  {name:<{width}}  {_figure(value)}" for name, value in report.facts.items()]
    if report.highlights:
        lines += ["", *(f"  {line}" for line in report.highlights[:MAX_HIGHLIGHTS])]
    if len(report.highlights) > MAX_HIGHLIGHTS:
        lines.append(f"  ... and {len(report.highlights) - MAX_HIGHLIGHTS:,} more")
    lines += [f"\nWarning: {warning}" for warning in report.warnings]
    # Users' text must not reach the terminal as escape sequences.
    return "".join(c if c.isprintable() or c == "\n" else " " for c in "\n".join(lines))


def _render(template: str, report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mvlib.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "clip": _clip,
        "drawing": draw_plot,
        "figure": _figure,
        "image": _image,
        "kind": lambda part: type(part).__name__.lower(),
        "labels": place_labels,
    }
    anchors = _anchors(report)
    environment.tests["linked"] = lambda item: _is_linked(item, anchors)
    return environment.get_template(template).render(report=report)


def _anchors(report: Report) -> set[str]:
    cards = [card for s in report.sections if isinstance(s, Cards) for card in s.cards]
    cards += [b.card for s in report.sections if isinstance(s, Outline) for b in s.branches]
    return {f"#{card.anchor}" for card in cards}


def _is_linked(item: Item, anchors: set[str]) -> bool:
    """Tell whether to show a link. One to a card that found no room is shown as text."""
    href = item.href or ""
    return href in anchors if href.startswith("#") else 0 < len(href) <= MAX_LINK_CHARACTERS


def _image(svg: str) -> str:
    """Return a data URI. Inside an image, nothing in a label can run."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _length(section: Section) -> int:
    return len(repr(section)) if type(section) in _LISTS else 0


def _shortened(section: Any) -> Section:
    field = _LISTS[type(section)]
    entries, note = getattr(section, field), section.note.removesuffix(SHORTENED) + SHORTENED
    return section._replace(note=note, **{field: entries[: 2 * len(entries) // 3]})


def _clip(text: str, length: int = MAX_CHARACTERS, keep_end: bool = False) -> str:
    """Shorten a text. `keep_end` suits ids, since a site's addresses differ in their ends."""
    if len(text) <= length:
        return text
    n_last = length // 2 if keep_end else 0
    return f"{text[: length - n_last - 1]}…{text[len(text) - n_last :]}"


def _figure(value: str | float) -> str:
    if isinstance(value, str):
        return _clip(value)
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 100 else f"{value:.3g}"
