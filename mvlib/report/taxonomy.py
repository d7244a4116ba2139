"""The report on a taxonomy."""

from collections.abc import Mapping
from typing import Any

from mvlib.report import parts
from mvlib.report.content import Branch, Card, Outline, Report, Table
from mvlib.report.parts import Metrics, Tables
from mvlib.settings.taxonomy import TaxonomySettings

PHRASES_SHOWN = 6
SUBJECTS_SHOWN = 2


def describe_fit(
    report: Report, tables: Tables, metrics: Metrics, settings: TaxonomySettings
) -> None:
    nodes = tables["nodes"].to_pylist()
    top = [node for node in nodes if node["depth"] == 1]
    report.title = f"A taxonomy of {metrics['pages']:,} pages"
    report.facts |= shape_of(nodes) | {"Leaves per page": metrics["leaves_per_page"]}
    parts.describe_views(report, metrics)
    if settings.k and len(top) < settings.k and not metrics.get("languages_kept_apart"):
        report.warnings.append(f"Too few pages differ to make {settings.k:,} subjects.")
    report.highlights = [_highlight(node, nodes, metrics) for node in top]

    subjects = outline(nodes, parts.snippets_by_id(tables["examples"]))
    top_cards: dict[Any, Card] = {}  # for each node, that of its top-level ancestor
    for node, branch in zip(nodes, subjects.branches, strict=True):
        top_cards[node["node"]] = top_cards.get(node["parent"], branch.card)
    page_map = parts.page_map(tables["map"], top_cards)
    report.sections += [subjects, page_map, *parts.correlation_plots(metrics)]
    if "nmi_by_depth" in metrics:
        report.facts["Dendrogram purity"] = metrics["dendrogram_purity"]
        rows = [(f"NMI at depth {n}", nmi) for n, nmi in enumerate(metrics["nmi_by_depth"], 1)]
        rows.append(("Dendrogram purity", metrics["dendrogram_purity"]))
        note = "The fit never sees the labels."
        report.sections.append(Table("Agreement with the labels", ["Score", "Value"], rows, note))


def describe_placed(report: Report, metrics: Metrics) -> None:
    report.title = f"{metrics['pages']:,} pages placed in {metrics['leaves']:,} leaves"
    report.facts |= parts.unplaced_facts(
        parts.UNASSIGNED_TITLE, metrics["unassigned_pages"], metrics
    )


def shape_of(nodes: list[dict[str, Any]]) -> dict[str, int]:
    depths, parents = [node["depth"] for node in nodes], {node["parent"] for node in nodes}
    n_leaves = sum(node["node"] not in parents for node in nodes)
    return {"Top subjects": depths.count(1), "Leaves": n_leaves, "Levels": max(depths)}


def outline(nodes: list[dict[str, Any]], snippet_of: Mapping[str, str]) -> Outline:
    branches = []
    for node in nodes:
        shown = node | {"phrases": (node["phrases"] or [])[:PHRASES_SHOWN]}
        card = parts.group_card(f"node-{node['node']}", f"Node {node['node']}", shown, snippet_of)
        branches.append(Branch(node["depth"], node["size"] or 0, card))
    note = "Open a subject to see what is in it. Each page is counted once, under its best leaf."
    return Outline("Subjects", branches, note)


def _highlight(node: dict[str, Any], nodes: list[dict[str, Any]], metrics: Metrics) -> str:
    """Show a top-level node on one line. A language comes with its largest subjects."""
    below = [other["name"] for other in nodes if other["parent"] == node["node"]]
    subjects = "; ".join(below[:SUBJECTS_SHOWN]) if metrics.get("languages_kept_apart") else ""
    return f"{node['size']:>9,}  {node['name']}" + (subjects and f": {subjects}")
