"""The report on facets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mvlib.engine import Shards
from mvlib.engine.keys import hash_strings
from mvlib.matrices import present
from mvlib.mpca.fit import Fit
from mvlib.mpca.profiles import OPENING, Assigned, Member, Profile
from mvlib.mpca.sparsity import target_of
from mvlib.report.content import LEFT_ASIDE, Card, Cards, Item, Plot, Report, Section, Table
from mvlib.report.pagemap import Sketch, drawn_rows, map_pages
from mvlib.settings.facets import FacetSettings

# These keep the page quick to open.
MAX_WORD_CARDS = 5000
MAX_FACET_CARDS = 2000
MEMBERS_ON_WORD_CARD = 10
FOLLOWERS_ON_WORD_CARD = 3
MIN_LISTED_WEIGHT = 0.1
FACETS_NOTE = (
    "Largest first. Coherence is the NPMI of the ten most probable terms, from -1 to 1; "
    "exclusivity is this facet's share of them."
)
# Facets per item this far above the number asked for earn a warning.
MISSED_TARGET = 1.1


def describe_facets(
    report: Report,
    fit: Fit,
    profiles: list[Profile],
    sections: list[Section],
    settings: FacetSettings,
    metrics: dict[str, Any],
) -> None:
    report.title = f"{len(profiles):,} facets of {metrics['items']:,} {metrics['of']}"
    report.facts = _facts(metrics) | report.facts
    report.warnings += _warnings(fit, settings, metrics)
    total = sum(profile.size for profile in profiles)
    report.highlights = [
        f"{profile.facet:>4} {profile.size / total:>6.1%}  {profile.name}"
        for profile in map(profiles.__getitem__, _living(profiles))
    ]
    report.sections += [*sections, *_plots(fit)]


def word_sections(profiles: list[Profile], words: list[dict[str, Any]]) -> list[Section]:
    """`words` are the most frequent, each with its facets and their weights."""
    anchors = {word["id"]: f"word-{rank}" for rank, word in enumerate(words)}
    cards = [_word_card(word, anchors[word["id"]], profiles) for word in words]
    note = "Most frequent first. A facet groups words by what follows them: by use, not meaning."
    facets = [_facet_card(facet, profiles[facet], "words", anchors) for facet in _living(profiles)]
    return [Cards("Words", cards, note), Cards("Facets", facets[:MAX_FACET_CARDS], FACETS_NOTE)]


def page_sections(
    profiles: list[Profile],
    fit: Fit,
    terms: list[str],
    assigned: Shards[Assigned],
    n_pages: int,
    seed: int,
) -> list[Section]:
    frequent = np.argsort(-fit.frequencies, kind="stable")[:MAX_WORD_CARDS]
    anchors = {terms[term]: f"word-{term}" for term in frequent}
    living = _living(profiles)[:MAX_FACET_CARDS]
    facets = {facet: _facet_card(facet, profiles[facet], "pages", anchors) for facet in living}
    sizes = np.array([profile.size for profile in profiles])
    words = [
        _term_card(terms[term], f"word-{term}", fit.model.omega[term] * sizes, profiles)
        for term in frequent
    ]
    overview = [(card.link, round(sizes[facet])) for facet, card in facets.items()]
    return [
        Table("Overview", ["Facet", "Size in pages"], overview),
        map_pages(assigned.collect(_sketch, n_pages, seed), facets, seed),
        Cards("Facets", list(facets.values()), FACETS_NOTE),
        Cards(
            "Words", words, "Most frequent first, with the facets that each word's uses fall in."
        ),
    ]


def _living(profiles: list[Profile]) -> list[int]:
    """Largest first."""
    living = [facet for facet, profile in enumerate(profiles) if profile.status != "dead"]
    return sorted(living, key=lambda facet: -profiles[facet].size)


def _sketch(block: Assigned, n_pages: int, seed: int) -> Sketch:
    about, memberships = block.about, block.memberships
    rows = drawn_rows(hash_strings(about["id"]), present(memberships), n_pages, seed)
    weights = memberships[rows]
    return Sketch.of(about.take(rows), weights.sqrt(), weights.toarray().argmax(axis=1), OPENING)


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
    } | {title: metrics.get(name) for name, title in LEFT_ASIDE.items()}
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


def _word_card(word: dict[str, Any], anchor: str, profiles: list[Profile]) -> Card:
    """As in section 5.1 of the paper: each facet of the word, listed by its members."""
    facets = []
    for facet, weight in zip(word["facets"], word["weights"], strict=True):
        members = ", ".join(member.id for member in _listed(profiles[facet])[:MEMBERS_ON_WORD_CARD])
        followers = ", ".join(profiles[facet].terms[:FOLLOWERS_ON_WORD_CARD])
        facets.append(Item(members, f"{weight:.0%} · before {followers}", f"#facet-{facet}"))
    subtitle = f"First word of {word['score']:,.0f} bigrams"
    return Card(anchor, word["id"], subtitle, {}, {"Facets": facets})


def _term_card(term: str, anchor: str, uses: np.ndarray, profiles: list[Profile]) -> Card:
    shares = uses / uses.sum()
    first, *others = np.argsort(-shares, kind="stable")[: int(1 / MIN_LISTED_WEIGHT)]
    listed = [first, *(facet for facet in others if shares[facet] >= MIN_LISTED_WEIGHT)]
    facets = [Item(profiles[k].name, f"{shares[k]:.0%}", f"#facet-{k}") for k in listed]
    return Card(anchor, term, "", {}, {"Facets": facets})


def _facet_card(facet: int, profile: Profile, of: str, word_anchors: dict[str, str]) -> Card:
    subtitle = (
        f"Facet {profile.facet} · {profile.n_members:,} {of} · coherence {profile.coherence:.2f} · "
        f"exclusivity {profile.exclusivity:.2f}"
    )
    if profile.duplicate_of is not None:
        subtitle += f" · duplicate of facet {profile.duplicate_of}"
    terms = [Item(term, href=_link(word_anchors.get(term))) for term in profile.terms]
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
