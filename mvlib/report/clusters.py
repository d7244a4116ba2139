"""The report on a clustering."""

from typing import Any

from mvlib.clustering.model import Clustering
from mvlib.clustering.profiles import Profile
from mvlib.report.content import Card, Cards, Item, Plot, Report, Table
from mvlib.settings.cluster import ClusterSettings

SCORE_NAMES = {
    "nmi": "NMI",
    "f1": "Pairwise F1",
    "precision": "Precision",
    "recall": "Recall",
    "entropy": "Cluster entropy",
}


def describe_clustering(
    report: Report, clustering: Clustering, settings: ClusterSettings, metrics: dict[str, Any]
) -> None:
    profiles = clustering.profiles
    report.title = f"{len(profiles):,} clusters of {metrics['pages']:,} pages"
    report.facts["Tagged"] = f"{metrics['tagged_pages'] / metrics['pages']:.0%}"
    if metrics["unassigned_pages"]:
        report.facts["Without usable words or tags"] = metrics["unassigned_pages"]
    if "nmi" in metrics:
        report.facts["NMI with the labels"] = f"{metrics['nmi']:.3f}"
    if not settings.k:
        report.facts["k, chosen from the data"] = len(profiles)
    report.warnings += _warnings(clustering, settings, metrics["tagged_pages"])
    report.highlights = [f"{n:>3} {p.size:>9,}  {p.name}" for n, p in enumerate(profiles)]

    note = "Strength is 0 for a page on the border between two clusters, and 1 at a centre."
    report.sections.append(Cards("Clusters", [_card(*pair) for pair in enumerate(profiles)], note))
    for other in clustering.alternatives:
        kind = "coarser" if len(other) < len(profiles) else "finer"
        report.facts[f"A {kind} choice"] = f"-k {len(other)}"
        rows = [(profile.name, profile.size) for profile in other]
        report.sections.append(Table(f"A {kind} choice: -k {len(other)}", ["Name", "Pages"], rows))
    if correlations := metrics["held_out_correlations"]:
        lines = {view: (range(1, len(r) + 1), r) for view, r in correlations.items()}
        note = "On pages kept out of the fit. Near 0, a view says nothing that the text bears out."
        report.sections.append(
            Plot("Canonical correlations", "Component", "Correlation", lines, note)
        )
    if "nmi" in metrics:
        scores = [(title, metrics[name]) for name, title in SCORE_NAMES.items()]
        note = "The fit never sees the labels. For entropy, lower is better."
        report.sections.append(Table("Agreement with the labels", ["Score", "Value"], scores, note))


def _card(number: int, profile: Profile) -> Card:
    return Card(
        anchor=f"cluster-{number}",
        title=profile.name,
        subtitle=f"Cluster {number} · {profile.size:,} pages · strength {profile.strength:.2f}",
        inline={"Terms": list(map(Item, profile.terms)), "Tags": list(map(Item, profile.tags))},
        stacked={"Typical pages": [Item.page(*page) for page in profile.pages]},
    )


def _warnings(clustering: Clustering, settings: ClusterSettings, n_tagged: int) -> list[str]:
    warnings = [
        f"Too few pages share anything in {column!r}, so the clusters do not use it."
        if n_tagged or column != "tags"
        else "No page has tags, so the clusters do not use them."
        for column in clustering.fitted.unused_columns
    ]
    if settings.k and len(clustering.profiles) < settings.k:
        warnings.append(f"Too few pages differ to make {settings.k:,} clusters.")
    return warnings
