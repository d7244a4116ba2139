"""The report on facets."""

from collections.abc import Sequence
from typing import Any

from mvlib.mpca.fit import Fit
from mvlib.mpca.profiles import Member, Profile
from mvlib.mpca.sparsity import target_of
from mvlib.report.content import Card, Cards, Item, Plot, Report
from mvlib.settings.facets import FacetSettings

# These keep the page under about 10 MB.
MAX_WORD_CARDS = 5000
MAX_FACET_CARDS = 2000
MEMBERS_ON_WORD_CARD = 10
MIN_LISTED_WEIGHT = 0.1
# Facets per item this far above the number asked for earn a warning.
MISSED_TARGET = 1.1


def describe_facets(
    report: Report,
    fit: Fit,
    profiles: list[Profile],
    words: list[dict[str, Any]],
    settings: FacetSettings,
    metrics: dict[str, Any],
) -> None:
    """`words` are the most frequent of a word model, each with its facets and weights."""
    of = metrics["of"]
    report.title = f"{len(profiles):,} facets of {metrics['items']:,} {of}"
    report.facts |= _facts(metrics)
    report.warnings += _warnings(fit, settings, metrics)
    living = [facet for facet, profile in enumerate(profiles) if profile.status != "dead"]
    living.sort(key=lambda facet: -profiles[facet].size)
    report.highlights = [
        f"{facet:>4} {profiles[facet].size / fit.summary.n_items:>6.1%}  {profiles[facet].name}"
        for facet in living
    ]

    facet_anchors = {facet: f"facet-{facet}" for facet in living[:MAX_FACET_CARDS]}
    word_anchors = {word["id"]: f"word-{rank}" for rank, word in enumerate(words)}
    if words:
        cards = [_word_card(word, profiles, word_anchors, facet_anchors) for word in words]
        note = (
            "Most frequent first. A facet groups words by what follows them: by use, not meaning."
        )
        report.sections.append(Cards("Words", cards, note))
    cards = [_facet_card(facet, profiles[facet], of, word_anchors) for facet in facet_anchors]
    note = (
        "Largest first. Coherence is the NPMI of the ten most probable terms, from -1 to 1; "
        "exclusivity is this facet's share of them."
    )
    report.sections += [Cards("Facets", cards, note), *_plots(fit)]


def _facts(metrics: dict[str, Any]) -> dict[str, str | int | float]:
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
    return facts | {name: value for name, value in if_any.items() if value}


def _warnings(fit: Fit, settings: FacetSettings, metrics: dict[str, Any]) -> list[str]:
    warnings = []
    if not fit.converged:
        warnings.append(f"Still changing after {len(fit.trace)} passes. Raise --max-passes.")
    target = target_of(settings)
    if target and fit.summary.facets_per_item > MISSED_TARGET * target:
        warnings.append(f"No entropic weight brought the {metrics['of']} to {target:g} facets.")
    n_idle = metrics["dead_facets"] + metrics["duplicate_facets"]
    if n_idle > metrics["facets"] / 10 and not settings.supervised:
        warnings.append(
            f"{n_idle:,} facets have no members or repeat another; see `status` in the table "
            "`facets`. A lower -k may do as well."
        )
    return warnings


def _word_card(
    word: dict[str, Any],
    profiles: list[Profile],
    word_anchors: dict[str, str],
    facet_anchors: dict[int, str],
) -> Card:
    """As in section 5.1 of the paper: each facet of the word, listed by its members."""
    facets = []
    for facet, weight in zip(word["facets"], word["weights"], strict=True):
        members = ", ".join(member.id for member in _listed(profiles[facet])[:MEMBERS_ON_WORD_CARD])
        facets.append(Item(members, f"{weight:.0%}", _link(facet_anchors.get(facet))))
    subtitle = f"First word of {word['score']:,.0f} bigrams"
    return Card(word_anchors[word["id"]], word["id"], subtitle, {}, {"Facets": facets})


def _facet_card(facet: int, profile: Profile, of: str, word_anchors: dict[str, str]) -> Card:
    subtitle = (
        f"Facet {facet} · {profile.n_members:,} {of} · coherence {profile.coherence:.2f} · "
        f"exclusivity {profile.exclusivity:.2f}"
    )
    if profile.duplicate_of is not None:
        subtitle += f" · duplicate of facet {profile.duplicate_of}"
    terms = list(map(Item, profile.terms))
    inline: dict[str, Sequence[Item]] = {"Terms": terms}
    stacked: dict[str, Sequence[Item]] = {}
    if of == "words":
        members = [
            Item(m.id, f"{m.weight:.0%}", _link(word_anchors.get(m.id))) for m in _listed(profile)
        ]
        inline = {"Words": members, "Followed by": terms}
    else:
        stacked = {"Typical pages": [Item.page(m.id, m.opening) for m in profile.members]}
    return Card(f"facet-{facet}", profile.name, subtitle, inline, stacked)


def _listed(profile: Profile) -> list[Member]:
    return [m for m in profile.members if m.weight >= MIN_LISTED_WEIGHT] or profile.members[:1]


def _link(anchor: str | None) -> str | None:
    return anchor and f"#{anchor}"


def _plots(fit: Fit) -> list[Plot]:
    passes = [line.number for line in fit.trace]
    perplexity = passes, [line.perplexity for line in fit.trace]
    # The first pass meets random facets, and would dwarf the rest.
    facets = passes[1:], [line.facets_per_item for line in fit.trace[1:]]
    return [
        Plot("Convergence", "Pass", "Training perplexity", {"perplexity": perplexity}),
        Plot("Sparsity", "Pass", "Effective facets per item", {"facets": facets}),
    ]
