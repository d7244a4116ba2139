"""Short names for groups, and snippets that stand for pages."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.text.segmentation import WORD_BREAK

WORDS_PER_NAME = 3
SNIPPET_CHARACTERS = 90


def distinct_names(candidates: Sequence[Sequence[str]]) -> list[str]:
    """Name each group by the first of its ranked words, taking later ones to tell groups apart."""
    names = []
    taken: set[frozenset[str]] = set()
    for number, ranked in enumerate(candidates):
        words = without_repeats(ranked) or ["unnamed"]
        prefix = words[: WORDS_PER_NAME - 1]
        options = [[*prefix, last] for last in words[WORDS_PER_NAME - 1 :]] or [prefix]
        fallback = [*options[0], f"#{number}"]
        chosen = next((option for option in options if frozenset(option) not in taken), fallback)
        taken.add(frozenset(chosen))
        names.append(", ".join(chosen))
    return names


def snippets(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return each text's first words, on one line."""
    start = pc.utf8_slice_codeunits(texts, 0, 10 * SNIPPET_CHARACTERS).cast(pa.string())
    start = pc.replace_substring(start, WORD_BREAK, "")
    lines = pc.replace_substring_regex(pc.utf8_trim_whitespace(start), r"\s*\n\s*", " · ")
    # A lone space is left unmatched: every match is slow, as is any pattern with a group.
    line = pc.replace_substring_regex(lines, r"\s{2,}|[\t\f\r]", " ")
    shortened = pc.utf8_replace_slice(line, SNIPPET_CHARACTERS, 2**31, "…")
    return pc.if_else(pc.greater(pc.utf8_length(line), SNIPPET_CHARACTERS), shortened, line)


def without_repeats(ranked: Sequence[str]) -> list[str]:
    """Drop "games" after "game", since a name has no room to say one thing twice."""
    kept: dict[str, str] = {}
    for word in ranked:
        kept.setdefault(word.removesuffix("s"), word)
    return list(kept.values())
