"""The report on facets."""

from typing import Any

from mvlib.report.content import Card, Cards, Item, Plot, Report, Table
from mvlib.report.parts import Metrics, Tables, page_map, preprocessing_facts, unplaced_facts
from mvlib.settings.facets import FacetSettings

Row = dict[str, Any]

MAX_FACET_CARDS = 2000  # keeps the page quick to open
MEMBERS_ON_WORD_CARD = 10
FOLLOWERS_ON_WORD_CARD = 3
MIN_LISTED_WEIGHT = 0.1
FACETS_NOTE = (
    "Largest first. Coherence is the NPMI of the ten most probable terms, from -1 to 1; "
    "exclusivity is this facet's share of them."
)
# Facets per item this far above the number asked for earn a warning.
MISSED_TARGET = 1.1


def describe_fit(report: Report, tables: Tables, metrics: Metrics, settings: FacetSettings) -> None:
    facets = {row["facet"]: row | {"examples": []} for row in tables["facets"].to_pylist()}
    for example in tables["examples"].to_pylist():
        facets[example["group"]]["examples"].append(example)
    living = [facet for facet in facets.values() if facet["status"] != "dead"]
    living.sort(key=lambda facet: -facet["size"])
    total = sum(facet["size"] for facet in facets.values())
    report.title = f"{len(facets):,} facets of {metrics['items']:,} {metrics['of']}"
    report.facts = _facts(metrics) | report.facts
    report.warnings += _warnings(settings, metrics)
    report.highlights = [f"{f['facet']:>4} {f['size'] / total:>6.1%}  {f['name']}" for f in living]

    words, of = tables["words"].to_pylist(), metrics["of"]
    anchors = {word["word"]: f"word-{rank}" for rank, word in enumerate(words)}
    cards = {f["facet"]: _facet_card(f, of, anchors) for f in living[:MAX_FACET_CARDS]}
    facet_cards = Cards("Facets", list(cards.values()), FACETS_NOTE)
    word_cards = [_word_card(word, anchors[word["word"]], facets, of) for word in words]
    if of == "words":
        note = "Most frequent first. A facet groups words by what follows them, not by meaning."
        report.sections += [Cards("Words", word_cards, note), facet_cards]
    else:
        note = "Most frequent first, with the facets that each word's uses fall in."
        sizes = [(card.link, round(facets[id]["size"])) for id, card in cards.items()]
        report.sections += [
            Table("Overview", ["Facet", "Size in pages"], sizes),
            page_map(tables["map"], cards),
            facet_cards,
            Cards("Words", word_cards, note),
        ]
    report.sections += _plots(metrics["trace"])


def describe_placed(report: Report, metrics: Metrics) -> None:
    report.title = f"{metrics['items']:,} {metrics['of']} placed among {metrics['facets']:,} facets"
    report.facts |= _unplaced(metrics)
    if "top_label_accuracy" in metrics:
        report.facts["Top label among the true ones"] = f"{metrics['top_label_accuracy']:.1%}"


def _facts(metrics: Metrics) -> dict[str, str | int | float]:
    facts = {
        f"Facets per {metrics['of'].removesuffix('s')}": f"{metrics['facets_per_item']:.2f}",
        "Entropic weight": metrics["entropic_weight"],
        "Effective components": metrics["effective_components"],
        "Perplexity": metrics["perplexity"],
    }
    if_any = {
        "Held-out perplexity": metrics.get("held_out_perplexity"),
        "Dead facets": metrics["dead_facets"],
        "Duplicate facets": metrics["duplicate_facets"],
    }
    facts |= {name: n for name, n in if_any.items() if n}
    return facts | _unplaced(metrics) | preprocessing_facts(metrics)


def _unplaced(metrics: Metrics) -> dict[str, int]:
    return unplaced_facts("Without usable words", metrics["items_without_facets"], metrics)


def _warnings(settings: FacetSettings, metrics: Metrics) -> list[str]:
    warnings = []
    if not metrics["converged"]:
        warnings.append(f"Still changing after {len(metrics['trace'])} passes. Raise --max-passes.")
    if (target := settings.target) and metrics["facets_per_item"] > MISSED_TARGET * target:
        warnings.append(f"No entropic weight brought the {metrics['of']} to {target:g} facets.")
    n_idle = metrics["dead_facets"] + metrics["duplicate_facets"]
    if n_idle > metrics["facets"] / 10 and not settings.supervised:
        warnings.append(
            f"{n_idle:,} facets have no members or repeat another; see `status` in the table "
            "`facets`. A lower -k may do as well."
        )
    return warnings


def _word_card(word: Row, anchor: str, facets: dict[int, Row], of: str) -> Card:
    """List a word's facets. Those of words go by their members, as in section 5.1 of the paper."""
    items = []
    for id, weight in zip(word["facets"], word["weights"], strict=True):
        text, detail = facets[id]["name"], f"{weight:.0%}"
        if of == "words":
            text = ", ".join(member["id"] for member in _listed(facets[id])[:MEMBERS_ON_WORD_CARD])
            detail += f" · before {', '.join(facets[id]['terms'][:FOLLOWERS_ON_WORD_CARD])}"
        items.append(Item(text, detail, f"#facet-{id}"))
    subtitle = f"First word of {word['count']:,.0f} bigrams" if of == "words" else ""
    return Card(anchor, word["word"], subtitle, {}, {"Facets": items})


def _facet_card(facet: Row, of: str, anchors: dict[str, str]) -> Card:
    def linked_word(word: str, detail: str = "") -> Item:
        return Item(word, detail, f"#{anchors[word]}" if word in anchors else None)

    subtitle = (
        f"Facet {facet['facet']} · {facet['n_members']:,} {of} · "
        f"coherence {facet['coherence']:.2f} · exclusivity {facet['exclusivity']:.2f}"
    )
    if facet["duplicate_of"] is not None:
        subtitle += f" · duplicate of facet {facet['duplicate_of']}"
    heading = f"facet-{facet['facet']}", facet["name"], subtitle
    terms = list(map(linked_word, facet["terms"]))
    if of == "words":
        members = [linked_word(word["id"], f"{word['weight']:.0%}") for word in _listed(facet)]
        return Card(*heading, {"Words": members, "Followed by": terms}, {})
    pages = [Item.page(page["id"], page["snippet"]) for page in facet["examples"]]
    return Card(*heading, {"Terms": terms}, {"Typical pages": pages})


def _listed(facet: Row) -> list[Row]:
    members = facet["examples"]
    return [member for member in members if member["weight"] >= MIN_LISTED_WEIGHT] or members[:1]


def _plots(trace: list[Row]) -> list[Plot]:
    passes = [line["number"] for line in trace]
    perplexity = passes, [line["perplexity"] for line in trace]
    # The first pass meets random facets, and would dwarf the rest.
    facets = passes[1:], [line["facets_per_item"] for line in trace[1:]]
    return [
        Plot("Convergence", "Pass", "Training perplexity", {"perplexity": perplexity}),
        Plot("Sparsity", "Pass", "Effective facets per item", {"facets": facets}),
    ]
