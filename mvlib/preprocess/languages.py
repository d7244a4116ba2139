"""Each page's language: as the input gives it, or else by CLD2, its site and its corpus."""

import re
from collections import Counter, defaultdict
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pycld2

from mvlib.preprocess.boilerplate import sites_of
from mvlib.preprocess.statuses import OTHER_LANGUAGE, is_kept, set_aside
from mvlib.text.language import ENGLISH, LANGUAGE, by_frequency, function_words
from mvlib.text.lexicon import ABSENT, Lexicon
from mvlib.text.scanner import scan
from mvlib.utils.arrow import with_column, with_rows
from mvlib.utils.languages import code_of
from mvlib.utils.packing import stored

# As much of a page as is read. Its first words alone may be a menu, or a title in English.
OPENING_CHARACTERS = 2000
# Evidence is clear if CLD2 is sure, and either some of the language's stop words bear it out, or
# it scores this high on this much text. Made-up words score up to 500, and prose 500 to 1,500.
MIN_STOP_WORDS, MIN_SCORE, MIN_BYTES = 2, 700, 40
# A language is the corpus's, and may be taken on weak evidence, with this share of clear pages.
MIN_SHARE, MIN_PAGES = 0.02, 2
MIN_DISAGREEMENTS = 5  # and more than there are agreements, for a column to be ignored
SITE_SHARE = 0.8  # of a site's clear pages, for the site to have a language
# English prose has a stop word every 10 to 18 bytes. Other text hardly ever has so many of them.
PLAIN_ENGLISH_BYTES, PLAIN_ENGLISH_WORDS = 22, 4
MIN_PASSAGE_BYTES = 100  # of a page, once foreign passages are gone

# CLD2 refuses control characters and noncharacters.
_CONTROLS = r"\x00-\x08\x0b\x0e-\x1f\x7f-\x9f"
_REFUSED = rf"[{_CONTROLS}\x{{fdd0}}-\x{{fdef}}\x{{fffe}}\x{{ffff}}\x{{1fffe}}-\x{{10ffff}}]"
LATIN_LETTER = re.compile("[A-Za-z]")
_code_of = cache(code_of)


class Guess(NamedTuple):
    language: str | None
    is_clear: bool


@stored
class Languages:
    """The step that gives each page a language. It knows those of the corpus and of its sites."""

    common: tuple[str, ...]  # the main one first
    by_site: dict[str, str]  # for those with one language, unless it is the corpus's only one
    is_column_trusted: bool = True  # a column called `language` may hold ts, sh and pl for code

    @classmethod
    def fit(cls, sample: pa.Table) -> "Languages":
        detected = _plain_english(sample["text"]).to_pylist()
        rows = np.flatnonzero([not language for language in detected])
        for row, text in zip(rows, _openings(sample["text"].take(rows)), strict=True):
            guess = _guess(text)
            detected[row] = guess.language if guess.is_clear else None
        pairs = list(zip(sample[LANGUAGE].to_pylist(), detected, strict=True))
        agreements = Counter(given == found for given, found in pairs if given and found)
        is_trusted = agreements[False] < max(agreements[True], MIN_DISAGREEMENTS)
        languages = [given or found for given, found in pairs] if is_trusted else detected
        counts = Counter(filter(None, languages))
        least = max(MIN_PAGES, MIN_SHARE * len(sample))
        common = [code for code, n in by_frequency(counts).items() if n >= least] or [ENGLISH]

        on_site: dict[str, Counter[str]] = defaultdict(Counter)
        for site, language in zip(sites_of(sample).to_pylist(), languages, strict=True):
            if site and language:
                on_site[site][language] += 1
        by_site = {
            site: code
            for site, found in on_site.items()
            for code, n in found.items()
            if n >= SITE_SHARE * found.total() and [code] != common
        }
        return cls(tuple(common), by_site, is_trusted)

    def __call__(self, pages: pa.Table) -> pa.Table:
        languages = pages[LANGUAGE] if self.is_column_trusted else pa.nulls(len(pages), pa.string())
        if self.common == (ENGLISH,) and languages.null_count:
            languages = pc.coalesce(languages, _plain_english(pages["text"]))
        rows = np.flatnonzero(languages.is_null())
        rest = pages.take(rows)
        found = map(self._decide, _openings(rest["text"]), sites_of(rest).to_pylist())
        return with_column(
            pages, LANGUAGE, with_rows(languages, rows, pa.array(found, pa.string()))
        )

    def _decide(self, text: str, site: str) -> str:
        expected = self.by_site.get(site) or (self.common[0] if len(self.common) == 1 else "")
        (language, is_clear), words = _guess(text, expected), set(text.lower().split())
        evidence = {code: _count_stop_words(words, code) for code in self.common}
        likeliest = max(evidence, key=evidence.__getitem__)
        if not language or evidence[likeliest] > evidence.get(language, np.inf) + MIN_STOP_WORDS:
            return likeliest if evidence[likeliest] else expected or likeliest
        is_other_script = _is_latin(expected or likeliest) and not LATIN_LETTER.search(text)
        if is_clear or is_other_script or (language in evidence and not expected):
            return language
        return expected or likeliest


@stored
class ForeignPassages:
    """The step that removes from a page its passages in the corpus's other languages.

    Half-translated pages would otherwise form a subject, named for the other language's stop words.
    """

    counted_as: ClassVar = "pages_with_foreign_passages"
    common: tuple[str, ...]

    def __call__(self, pages: pa.Table) -> pa.Table:
        if len(self.common) < 2:
            return pages
        rows = np.flatnonzero(pc.greater(pc.binary_length(pages["text"]), 2 * MIN_PASSAGE_BYTES))
        texts, languages = pages["text"].take(rows), pages[LANGUAGE].take(rows).to_pylist()
        left = pa.array(map(self._own_passages, _readable(texts), languages), texts.type)
        return with_column(pages, "text", with_rows(pages["text"], rows, pc.coalesce(left, texts)))

    def _own_passages(self, text: str, language: str) -> str | None:
        """Return what is left of a text, or None if that is all of it or too little."""
        *_, spans = pycld2.detect(content := text.encode(), isPlainText=True, returnVectors=True)
        kept, done = [], 0
        for start, size, _, code in spans:
            if (other := _code_of(code)) != language and other in self.common:
                kept.append(content[done:start])
                done = start + size
        left = b"\n".join([*kept, content[done:]])
        return left.decode(errors="ignore") if kept and len(left) >= MIN_PASSAGE_BYTES else None


@stored
class OnlyLanguages:
    """The step that sets aside the pages in all but some languages."""

    counted_as: ClassVar = "pages_in_other_languages"
    codes: tuple[str, ...]

    def __call__(self, pages: pa.Table) -> pa.Table:
        is_wanted = np.asarray(pc.is_in(pages[LANGUAGE], pa.array(self.codes)))
        return set_aside(pages, np.flatnonzero(~is_wanted & is_kept(pages)), OTHER_LANGUAGE)


def _plain_english(texts: pa.ChunkedArray) -> pa.Array:
    """Return "en" where stop words plainly show it, and else null. This spares the detector."""
    counts = [np.zeros(0, int)]
    for tokens in scan(texts):
        counts.append(tokens.count_by_text(_english_words().find(tokens.spans) != ABSENT))
    least = np.maximum(
        pc.binary_length(texts).to_numpy() / PLAIN_ENGLISH_BYTES, PLAIN_ENGLISH_WORDS
    )
    return pc.if_else(np.concatenate(counts) >= least, ENGLISH, None)


@cache
def _english_words() -> Lexicon:
    """Return the stop words, but for the single letters, which most languages have."""
    return Lexicon(pa.array([word for word in function_words(ENGLISH) if len(word) > 1]))


def _openings(texts: pa.ChunkedArray) -> list[str]:
    return _readable(pc.utf8_slice_codeunits(texts, 0, OPENING_CHARACTERS))


def _readable(texts: pa.ChunkedArray) -> list[str]:
    return pc.replace_substring_regex(texts, _REFUSED, " ").to_pylist()


def _guess(text: str, expected: str = "") -> Guess:
    is_reliable, n_bytes, ((_, code, _, score), *_) = pycld2.detect(
        text, isPlainText=True, bestEffort=True, hintLanguageHTTPHeaders=expected
    )
    if not (language := _code_of(code)) or not is_reliable:
        return Guess(language, False)
    is_typical = score >= MIN_SCORE and n_bytes >= MIN_BYTES
    n_stop_words = _count_stop_words(set(text.lower().split()), language)
    return Guess(language, is_typical or n_stop_words >= MIN_STOP_WORDS)


def _count_stop_words(words: set[str], language: str) -> int:
    """Count a language's stop words among these, apart from those that English has too."""
    found = function_words(language) & words
    return len(found if language == ENGLISH else found - function_words(ENGLISH))


@cache
def _is_latin(language: str) -> bool:
    words = function_words(language)
    return 2 * sum(bool(LATIN_LETTER.search(word)) for word in words) > len(words)
