"""What each facet is: its name, terms, leading members and measures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.engine import Shards
from mvlib.engine.blocks import Rows
from mvlib.engine.leaders import Leaders
from mvlib.mpca import measures
from mvlib.mpca.counts import lengths
from mvlib.mpca.estep import MEMBER_WEIGHT, infer
from mvlib.mpca.fit import Fit
from mvlib.mpca.model import Model
from mvlib.naming import distinct_names

# The column of a page's first words, named so that none of the user's can clash with it.
OPENING = "mvlib opening"
TERMS_PER_FACET = 10
MEMBERS_PER_FACET = {"words": 15, "pages": 5}
# A word that ranks far below a facet's best member would only blur its name.
MIN_NAMING_SCORE = 0.25


class Assigned(NamedTuple):
    """A block of items with their facets."""

    about: pa.Table  # id, the columns that the user keeps, and OPENING
    lengths: np.ndarray
    n_terms: np.ndarray  # distinct, per item
    memberships: sparse.csr_array


class Member(NamedTuple):
    id: str
    opening: str
    weight: float


class Profile(NamedTuple):
    facet: int  # its id
    name: str
    status: str  # ok, dead or duplicate
    duplicate_of: int | None
    size: float  # total weight: the number of items that it amounts to
    n_members: int
    coherence: float
    exclusivity: float
    terms: list[str]
    members: list[Member]


def assign(block: tuple[pa.Table, Rows], model: Model) -> Assigned:
    about, rows = block
    counts = rows.views[0]
    return Assigned(about, lengths(counts), np.diff(counts.indptr), infer(counts, model))


def profile_facets(
    fit: Fit,
    items: Shards[Rows],
    assigned: Shards[Assigned],
    terms: list[str],
    of: str,
    names: list[str] | None = None,
) -> list[Profile]:
    """Unless `names` are given, word facets are named by their members and page facets by terms."""
    omega, summary = fit.model.omega, fit.summary
    leaders = assigned.sum(_leading_members, MEMBERS_PER_FACET[of]).by_group(fit.model.n_facets)
    probable = measures.top_terms(omega, TERMS_PER_FACET)
    telling = measures.top_terms(omega, TERMS_PER_FACET, fit.frequencies)
    telling_terms = [[terms[term] for term in ranked] for ranked in telling]
    if names is None:
        names = distinct_names(
            list(map(_naming_words, leaders)) if of == "words" else telling_terms
        )
    coherence = measures.coherence(items, probable)
    exclusivity = measures.exclusivity(omega, probable)
    twins = measures.twins(omega, summary.sizes).tolist()

    profiles = []
    for facet, name in enumerate(names):
        is_dead = not summary.n_members[facet]
        twin = None if is_dead or twins[facet] == measures.NO_TWIN else twins[facet]
        profile = Profile(
            facet=facet,
            name=name,
            status="dead" if is_dead else "ok" if twin is None else "duplicate",
            duplicate_of=twin,
            size=float(summary.sizes[facet]),
            n_members=int(summary.n_members[facet]),
            coherence=float(coherence[facet]),
            exclusivity=float(exclusivity[facet]),
            terms=telling_terms[facet],
            members=[Member(row["id"], row["opening"], row["weight"]) for row in leaders[facet]],
        )
        profiles.append(profile)
    return profiles


def renumbered(profiles: list[Profile], ids: list[int], names: Sequence[str]) -> list[Profile]:
    twins = (None if p.duplicate_of is None else ids[p.duplicate_of] for p in profiles)
    return [
        profile._replace(facet=id, name=name, duplicate_of=twin)
        for profile, id, name, twin in zip(profiles, ids, names, twins, strict=True)
    ]


def facets_table(profiles: list[Profile]) -> pa.Table:
    strings = pa.list_(pa.string())
    types = ["int32", "string", "string", "int32", "float64", "int64", "float64", "float64"]
    rows = [(*profile[:-1], [member.id for member in profile.members]) for profile in profiles]
    columns = map(pa.array, zip(*rows, strict=True), [*types, strings, strings])
    return pa.table(list(columns), list(Profile._fields))


def _leading_members(block: Assigned, size: int) -> Leaders:
    """An item seen with few terms fits any facet by chance, so the evidence counts as well."""
    cells = block.memberships.tocoo()
    members = cells.data >= MEMBER_WEIGHT
    rows, facets, weights = cells.row[members], cells.col[members], cells.data[members]
    scores = weights * np.log1p(block.n_terms[rows])
    ranking = pa.table({"group": facets.astype(np.int32), "score": scores, "id": rows})
    # Rows are in the order of their ids, so only the winners' strings need to be fetched.
    best = Leaders(ranking.append_column("weight", pa.array(weights)), size).rows
    shown = block.about.select(["id", OPENING]).take(best["id"])
    best = best.set_column(2, "id", shown["id"]).append_column("opening", shown[OPENING])
    return Leaders(best, size)


def _naming_words(members: list[dict]) -> list[str]:
    return [row["id"] for row in members if row["score"] >= MIN_NAMING_SCORE * members[0]["score"]]
