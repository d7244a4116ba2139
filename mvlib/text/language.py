"""Stop words and stems by language, found on the driver once per word."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import Stemmer
import stopwordsiso

from mvlib.utils.languages import NAMES, code_of

# The column of pages that holds their languages' codes.
LANGUAGE = "mvlib:language"
ENGLISH = "en"
# A word with a number attached, as in python3 or take02, counts as the word.
NUMBERED_WORD = re.compile("[0-9]*([^0-9]{3,})[0-9]*")


def stems_of(words: Sequence[str], language: str, ignored: Sequence[str] = ()) -> list[str | None]:
    """Return each word's stem, or None for a stop word or an `ignored` one.

    `language` is a code, the name of a language or stemmer, or "none".
    """
    stem, stop_words = _stemmer(language), stop_words_in(language)
    # By stem, so that ignoring "product" also ignores "products".
    ignored_stems = set(stem(_without_numbers(ignored)))
    words = _without_numbers(words)
    return [
        None if root in ignored_stems or _is_stop_word(word, stop_words) else root
        for word, root in zip(words, stem(words), strict=True)
    ]


def stop_words_in(language: str) -> frozenset[str]:
    """Return the words to ignore in a language's pages. English turns up in all of them."""
    code = code_of(language)
    return function_words(code) | function_words(ENGLISH) if code else frozenset()


@cache
def function_words(code: str) -> frozenset[str]:
    """Return NLTK's stop words for a language, else the broader Stopwords ISO list, else none."""
    from bm25s import stopwords  # slow to import

    name = "EN_PLUS" if code == ENGLISH else NAMES[code].upper()
    return frozenset(getattr(stopwords, f"STOPWORDS_{name}", None) or stopwordsiso.stopwords(code))


def count_languages(pages: pa.Table) -> Counter[str]:
    counted = pc.value_counts(pages[LANGUAGE].drop_null())
    return Counter(dict(zip(*(column.to_pylist() for column in counted.flatten()), strict=True)))


def by_frequency(counts: Counter[str]) -> dict[str, int]:
    """Sort languages by their pages, and ties by code, so that partitions decide nothing."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _stemmer(language: str) -> Callable[[list[str]], list[str]]:
    name = NAMES.get(language, language).lower()
    # Few words come twice, so the stemmer's cache would only cost time.
    return Stemmer.Stemmer(name, 0).stemWords if name in Stemmer.algorithms() else list


def _without_numbers(words: Sequence[str]) -> list[str]:
    return [match[1] if (match := NUMBERED_WORD.fullmatch(word)) else word for word in words]


def _is_stop_word(word: str, stop_words: frozenset[str]) -> bool:
    """Return whether a word is a stop word, or a contraction of them such as i'm or c'est."""
    return word in stop_words or stop_words.issuperset(word.split("'"))
