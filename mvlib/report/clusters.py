"""The report on a clustering."""

from typing import Any

import numpy as np

from mvlib.clustering.model import Clustering, assign
from mvlib.clustering.positions import Placed, Positioned
from mvlib.clustering.profiles import Profile
from mvlib.clustering.space import IS_USABLE, POINTS
from mvlib.report.content import LEFT_ASIDE, Card, Cards, Item, Plot, Report, Table
from mvlib.report.pagemap import Sketch, drawn_rows, map_pages
from mvlib.settings.cluster import ClusterSettings

SCORE_NAMES = {
    "nmi": "NMI",
    "f1": "Pairwise F1",
    "precision": "Precision",
    "recall": "Recall",
    "entropy": "Cluster entropy",
}


def describe_clustering(
    report: Report,
    clustering: Clustering,
    settings: ClusterSettings,
    metrics: dict[str, Any],
    seed: int,
) -> None:
    profiles, corpus = clustering.profiles, clustering.corpus
    report.title = f"{len(profiles):,} clusters of {metrics['pages']:,} pages"
    describe_corpus(report, corpus, metrics)
    if "nmi" in metrics:
        report.facts["NMI with the labels"] = f"{metrics['nmi']:.3f}"
    if not settings.k:
        report.facts["k, chosen from the data"] = len(profiles)
    elif len(profiles) < settings.k:
        report.warnings.append(
            f"Only {len(profiles):,} of the {settings.k:,} clusters have pages: too few pages "
            "differ, or this method tells too few apart."
        )
    report.highlights = [f"{p.cluster:>3} {p.size:>9,}  {p.name}" for p in profiles]

    cards = list(map(_card, profiles))
    sketches = corpus.examples.collect(_sketch, clustering.model.centres, corpus.n_usable, seed)
    sizes = [(card.link, profile.size) for card, profile in zip(cards, profiles, strict=True)]
    note = "Strength is 0 for a page on the border between two clusters, and 1 at a centre."
    report.sections += [
        Table("Overview", ["Cluster", "Pages"], sizes),
        map_pages(sketches, dict(enumerate(cards)), seed),
        Cards("Clusters", cards, note),
    ]
    for other in clustering.alternatives:
        kind = "coarser" if len(other) < len(profiles) else "finer"
        report.facts[f"A {kind} choice"] = f"-k {len(other)}"
        rows = [(profile.name, profile.size) for profile in other]
        report.sections.append(Table(f"A {kind} choice: -k {len(other)}", ["Name", "Pages"], rows))
    report.sections += correlation_plots(corpus)
    if "nmi" in metrics:
        scores = [(title, metrics[name]) for name, title in SCORE_NAMES.items()]
        note = "The fit never sees the labels. For entropy, lower is better."
        report.sections.append(Table("Agreement with the labels", ["Score", "Value"], scores, note))


def describe_corpus(report: Report, corpus: Positioned, metrics: dict[str, Any]) -> None:
    """What the fit had to go by, and what it left aside."""
    report.facts["Tagged"] = f"{metrics['tagged_pages'] / metrics['pages']:.0%}"
    if metrics["unassigned_pages"]:
        report.facts["Without usable words or tags"] = metrics["unassigned_pages"]
    report.facts |= {title: metrics[name] for name, title in LEFT_ASIDE.items() if metrics[name]}
    report.warnings += [
        f"Too few pages share anything in {column!r}, so the model does not use it."
        if metrics["tagged_pages"] or column != "tags"
        else "No page has tags, so the model does not use them."
        for column in corpus.fitted.unused_columns
    ]
    if unrelated := corpus.fitted.unrelated_tags:
        report.warnings.append(f"Ignored tags that say nothing of a page: {', '.join(unrelated)}.")


def correlation_plots(corpus: Positioned) -> list[Plot]:
    """One, or none if there was no second view to hold out."""
    correlations = corpus.fitted.held_out_correlations
    lines = {view: (range(1, len(r) + 1), r) for view, r in correlations.items()}
    note = "On pages kept out of the fit. Near 0, a view says nothing that the text bears out."
    plot = Plot("Canonical correlations", "Component", "Correlation", lines, note)
    return [plot] if lines else []


def _card(profile: Profile) -> Card:
    number = profile.cluster
    return Card(
        anchor=f"cluster-{number}",
        title=profile.name,
        subtitle=f"Cluster {number} · {profile.size:,} pages · strength {profile.strength:.2f}",
        inline={"Terms": list(map(Item, profile.terms)), "Tags": list(map(Item, profile.tags))},
        stacked={"Typical pages": [Item.page(*page) for page in profile.pages]},
    )


def _sketch(placed: Placed, centres: np.ndarray, n_pages: int, seed: int) -> Sketch:
    pages, positions = placed
    rows = drawn_rows(positions.keys, positions.views[IS_USABLE], n_pages, seed)
    clusters = assign(positions[rows], centres).cluster
    return Sketch.of(pages.take(rows), positions.views[POINTS][rows], clusters)
