"""The report on a clustering."""

from typing import Any

from mvlib.report import parts
from mvlib.report.content import Card, Cards, Report, Table
from mvlib.report.parts import Metrics, Tables
from mvlib.settings.cluster import ClusterSettings, KernelSettings

SCORE_NAMES = {
    "nmi": "NMI",
    "f1": "Pairwise F1",
    "precision": "Precision",
    "recall": "Recall",
    "entropy": "Cluster entropy",
}


def describe_fit(
    report: Report, tables: Tables, metrics: Metrics, settings: ClusterSettings
) -> None:
    clusters, snippet_of = tables["clusters"].to_pylist(), parts.snippets_by_id(tables["examples"])
    report.title = f"{len(clusters):,} clusters of {metrics['pages']:,} pages"
    if not settings.has_kernel:
        report.warnings += settings.unused(KernelSettings.model_fields, "this method has no kernel")
    parts.describe_views(report, metrics)
    if "nmi" in metrics:
        report.facts["NMI with the labels"] = f"{metrics['nmi']:.3f}"
    if not settings.k:
        report.facts["k, chosen from the data"] = len(clusters)
    elif len(clusters) < settings.k:
        report.warnings.append(
            f"Only {len(clusters):,} of the {settings.k:,} clusters have pages: too few pages "
            "differ, or this method tells too few apart."
        )
    report.highlights = [f"{c['cluster']:>3} {c['size']:>9,}  {c['name']}" for c in clusters]

    cards = {cluster["cluster"]: _card(cluster, snippet_of) for cluster in clusters}
    sizes = [(cards[cluster["cluster"]].link, cluster["size"]) for cluster in clusters]
    note = "Strength is 0 for a page on the border between two clusters, and 1 for a clear member."
    report.sections += [
        Table("Overview", ["Cluster", "Pages"], sizes),
        parts.page_map(tables["map"], cards),
        Cards("Clusters", list(cards.values()), note),
    ]
    for other in metrics["alternatives"]:
        kind = "coarser" if len(other) < len(clusters) else "finer"
        report.facts[f"A {kind} choice"] = f"-k {len(other)}"
        rows = [(cluster["name"], cluster["size"]) for cluster in other]
        title, note = f"A {kind} choice: -k {len(other)}", "A preview; a full fit differs."
        report.sections.append(Table(title, ["Name", "Pages"], rows, note))
    report.sections += parts.correlation_plots(metrics)
    if "nmi" in metrics:
        scores = [(title, metrics[name]) for name, title in SCORE_NAMES.items()]
        note = "The fit never sees the labels. For entropy, lower is better."
        report.sections.append(Table("Agreement with the labels", ["Score", "Value"], scores, note))


def describe_placed(report: Report, metrics: Metrics) -> None:
    report.title = f"{metrics['pages']:,} pages placed in {metrics['clusters']:,} clusters"
    report.facts |= parts.unplaced_facts(
        parts.UNASSIGNED_TITLE, metrics["unassigned_pages"], metrics
    )


def _card(cluster: dict[str, Any], snippet_of: dict[str, str]) -> Card:
    subtitle = "Cluster {cluster} · {size:,} pages · strength {strength:.2f}".format(**cluster)
    return parts.group_card(f"cluster-{cluster['cluster']}", subtitle, cluster, snippet_of)
