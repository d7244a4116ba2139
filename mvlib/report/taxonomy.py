"""The report on a taxonomy."""

from collections.abc import Sequence
from typing import Any

from mvlib.clustering.positions import Placed
from mvlib.clustering.space import IS_USABLE, POINTS
from mvlib.report.clusters import correlation_plots, describe_corpus
from mvlib.report.content import Branch, Card, Item, Outline, Report, Table
from mvlib.report.pagemap import Sketch, drawn_rows, map_pages
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.taxonomy.model import FittedTaxonomy
from mvlib.taxonomy.nodes import Node
from mvlib.taxonomy.tree import Tree

PHRASES_SHOWN = 6


def describe_taxonomy(
    report: Report,
    fitted: FittedTaxonomy,
    settings: TaxonomySettings,
    metrics: dict[str, Any],
    seed: int,
) -> None:
    model, nodes, corpus = fitted
    top = [node for node in nodes if node.depth == 1]
    report.title = f"A taxonomy of {metrics['pages']:,} pages"
    report.facts |= shape_of(model.tree) | {"Leaves per page": metrics["leaves_per_page"]}
    describe_corpus(report, corpus, metrics)
    if settings.k and len(top) < settings.k:
        report.warnings.append(f"Too few pages differ to make {settings.k:,} subjects.")
    report.highlights = [f"{node.size:>9,}  {node.name}" for node in top]

    sketches = corpus.examples.collect(_sketch, model.tree, corpus.n_usable, seed)
    cards = {position: _card(node) for position, node in enumerate(nodes) if node.depth == 1}
    page_map = map_pages(sketches, cards, seed)
    report.sections += [outline(nodes), page_map, *correlation_plots(corpus)]
    if "nmi_by_depth" in metrics:
        report.facts["Dendrogram purity"] = metrics["dendrogram_purity"]
        rows = [(f"NMI at depth {n}", nmi) for n, nmi in enumerate(metrics["nmi_by_depth"], 1)]
        rows.append(("Dendrogram purity", metrics["dendrogram_purity"]))
        note = "The fit never sees the labels."
        report.sections.append(Table("Agreement with the labels", ["Score", "Value"], rows, note))


def shape_of(tree: Tree) -> dict[str, int]:
    n_top = int((tree.depths == 1).sum())
    return {"Top subjects": n_top, "Leaves": len(tree.leaves), "Levels": int(tree.depths.max())}


def outline(nodes: Sequence[Node]) -> Outline:
    note = "Open a subject to see what is in it. Each page is counted once, under its best leaf."
    return Outline("Subjects", [Branch(node.depth, node.size, _card(node)) for node in nodes], note)


def _card(node: Node) -> Card:
    words = {"Terms": node.terms, "Phrases": node.phrases[:PHRASES_SHOWN], "Tags": node.tags}
    return Card(
        anchor=f"node-{node.node}",
        title=node.name,
        subtitle=f"Node {node.node}",
        inline={label: list(map(Item, texts)) for label, texts in words.items()},
        stacked={"Typical pages": [Item.page(*page) for page in node.pages]},
    )


def _sketch(placed: Placed, tree: Tree, n_pages: int, seed: int) -> Sketch:
    pages, positions = placed
    rows = drawn_rows(positions.keys, positions.views[IS_USABLE], n_pages, seed)
    top_nodes = tree.ancestors(1)[tree.descend(positions[rows])]
    return Sketch.of(pages.take(rows), positions.views[POINTS][rows], top_nodes)
