"""Parts that several reports have: what was read and left out, views, cards and the map."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from mvlib.report.content import Card, Item, PageMap, Plot, Region, Report, Table
from mvlib.sources.read_stats import CONFLICT, HARMLESS_REASONS, LOSSES
from mvlib.utils.languages import NAMES

Tables = Mapping[str, pa.Table]  # those of a result, by name
Metrics = dict[str, Any]

PREPROCESSING_TITLES = {
    "pages_with_markup": "Pages cleaned of markup or links",
    "pages_with_boilerplate": "Pages cleaned of boilerplate",
    "pages_with_stock_lines": "Pages cleaned of stock lines",
    "site_lines": "Site lines ignored",
    "notices": "Notices of many sites ignored",
    "pages_with_foreign_passages": "Pages cleaned of passages in another language",
    "error_pages": "Error pages set aside",
    "pages_in_other_languages": "Other languages set aside",
    "copies": "Copies left out of the fit",
}
UNASSIGNED_TITLE = "Without usable words or tags"
LANGUAGES_SHOWN = 6
# A model's own kind of page is unfamiliar up to 5% of the time.
MANY_UNFAMILIAR = 0.2


def preprocessing_facts(metrics: Metrics) -> dict[str, Any]:
    counts = {title: metrics[n] for n, title in PREPROCESSING_TITLES.items() if metrics.get(n)}
    return describe_languages(metrics) | counts


def describe_languages(metrics: Metrics) -> dict[str, str]:
    """Return a fact such as `German 61%, English 39%, 2 more`, unless the input was counts."""
    counts = metrics.get("languages", {})
    shares = {NAMES[code]: n / sum(counts.values()) for code, n in counts.items()}
    shown = [f"{name} {share:.0%}" for name, share in shares.items() if share > 0.005]
    shown = shown[:LANGUAGES_SHOWN]
    if n_more := len(shares) - len(shown):
        shown.append(f"{n_more} more")
    return {"Languages": ", ".join(shown)} if shown else {}


def unplaced_facts(title: str, n_unplaced: int, metrics: Metrics) -> dict[str, int]:
    """Count the pages that have no group although they were not set aside, if there are any."""
    n_unplaced -= metrics.get("set_aside_pages", 0)
    return {title: n_unplaced} if n_unplaced else {}


def describe_new_pages(report: Report, metrics: Metrics) -> None:
    """Say what `apply` found in the pages, and how many are unlike those of the fit."""
    report.facts |= preprocessing_facts(metrics | {"copies": 0})
    if metrics.get("copies"):
        report.facts["Copies"] = metrics["copies"]
    if (share := metrics.get("unfamiliar_share")) is not None:
        report.facts["Unfamiliar"] = f"{metrics['unfamiliar_pages']:,} ({share:.1%})"
        if share + metrics["unknown_share"] > MANY_UNFAMILIAR:
            report.warnings.append(
                f"{share + metrics['unknown_share']:.0%} of the pages are unlike those of the fit: "
                "they are `unfamiliar`, or have no word that it knows. Fit a model to them too."
            )


def describe_views(report: Report, metrics: Metrics) -> None:
    """Say what a fit of clusters or a tree had to go by, and what it left aside."""
    n_tagged = metrics["tagged_pages"]
    report.facts["Tagged"] = f"{n_tagged / metrics['pages']:.0%}"
    report.facts |= unplaced_facts(UNASSIGNED_TITLE, metrics["unassigned_pages"], metrics)
    report.facts |= preprocessing_facts(metrics)
    if metrics.get("languages_kept_apart"):
        report.facts["Subjects"] = "found in each language, as no shared tags tie them together"
    if metrics.get("languages_joined_by_tags"):
        report.facts["Subjects"] = "span the languages, which share their tags"
    if encoder := metrics.get("encoder"):
        revision = f", revision {encoder['revision'][:7]}" if encoder["revision"] else ""
        report.facts["Encoder"] = encoder["model"] + revision
    report.warnings += [
        f"Too few pages share anything in {view!r}, so the model does not use it."
        for view in metrics["unused_views"]
        if n_tagged or view != "tags"
    ]
    if unrelated := metrics["unrelated_tags"]:
        report.warnings.append(f"Ignored tags that say nothing of a page: {', '.join(unrelated)}.")


def correlation_plots(metrics: Metrics) -> list[Plot]:
    """Return one plot, or none if there was no second view to hold out."""
    by_view = metrics["held_out_correlations"]
    lines = {view: (range(1, len(values) + 1), values) for view, values in by_view.items()}
    note = "On pages kept out of the fit. Near 0, a view says nothing that the text bears out."
    plot = Plot("Canonical correlations", "Component", "Correlation", lines, note)
    return [plot] if lines else []


def snippets_by_id(examples: pa.Table) -> dict[str, str]:
    return dict(zip(examples["id"].to_pylist(), examples["snippet"].to_pylist(), strict=True))


def group_card(
    anchor: str, subtitle: str, group: dict[str, Any], snippet_of: Mapping[str, str]
) -> Card:
    """Show a row of the table `clusters` or `nodes`."""
    words = {name.title(): group.get(name) or [] for name in ("terms", "phrases", "tags")}
    pages = [Item.page(id, snippet_of.get(id, "")) for id in group["typical"] or []]
    inline = {label: list(map(Item, texts)) for label, texts in words.items()}
    return Card(anchor, group["name"], subtitle, inline, {"Typical pages": pages})


def page_map(table: pa.Table, cards: Mapping[int, Card]) -> PageMap:
    """Show the table `map`, with a region for each card of the groups. The largest comes first."""
    dots: dict[Item, list[tuple[float, float, str]]] = {card.link: [] for card in cards.values()}
    for page in table.to_pylist():
        if card := cards.get(page["group"]):
            dots[card.link].append((page["x"], page["y"], page["snippet"] or page["id"]))
    regions = [Region(link, own) for link, own in dots.items() if own]
    note = (
        f"{len(table):,} pages; neighbours are alike, and long distances mean little. "
        "Point at a dot to read it, or click to open its group."
    )
    return PageMap("Map", sorted(regions, key=lambda region: -len(region.dots)), note)


def describe_reading(report: Report, metrics: dict[str, Any]) -> None:
    set_aside = metrics["set_aside"]
    rows = [("read", metrics["records"]), ("kept", metrics["records_kept"]), *set_aside.items()]
    report.appendix.append(Table("Records", ["What became of them", "Records"], rows))
    facts = {reason.capitalize(): set_aside.get(reason) for reason in HARMLESS_REASONS}
    facts["Shared an id, so named ID#HASH"] = metrics.get("pages_with_shared_id")
    facts |= {"Encoding": _encodings(metrics), "Columns": _columns(metrics)}
    report.warnings += _losses(set_aside)
    if tags := metrics.get("tag_files"):
        facts["Tag files' columns"] = _columns(tags)
        facts["Tagged addresses matched"] = f"{tags['matched']:,} of {tags['addresses']:,}"
        if (encodings := _encodings(tags)) != "utf-8":
            facts["Tag files' encoding"] = encodings
        report.warnings += _losses(tags["set_aside"])
    if n_blank := metrics.get("pages_without_text"):
        report.warnings.append(f"{n_blank:,} of {metrics['pages']:,} pages have no text.")
    report.facts |= {title: value for title, value in facts.items() if value}


def _columns(metrics: dict[str, Any]) -> str:
    """Return, for example, `text: Title, Body; id: URL; tags: Keywords (split at spaces)`."""
    used, separator = metrics.get("columns", {}), metrics.get("tags_split_at")
    roles = "; ".join(f"{role}: {', '.join(names)}" for role, names in used.items() if names)
    return f"{roles} (split at {separator})" if separator else roles


def _encodings(metrics: dict[str, Any]) -> str:
    """Return, for example, `utf-8; Windows-1252 (first in old.csv)`."""
    first_files = metrics.get("encodings", {})
    names = sorted(first_files, key=lambda name: (name != "utf-8", name))
    return "; ".join(n if n == "utf-8" else f"{n} (first in {first_files[n]})" for n in names)


def _losses(set_aside: dict[str, int]) -> list[str]:
    remedies = {CONFLICT: " If rows share ids by chance, set --id-column none."}
    return [
        f"{set_aside[reason]:,} left out as: {reason}. See the table `rejected`."
        + remedies.get(reason, "")
        for reason in filter(set_aside.get, LOSSES)
    ]
