"""Stop words and stems in the corpus's main language, found on the driver once per word."""

import re
from collections.abc import Sequence
from functools import lru_cache

import Stemmer

from mvlib.progress import log
from mvlib.settings.text import LANGUAGE_CODES, TermSettings

# Stop words are 30 to 50% of prose in their own language, and up to 15% in a related one.
MIN_STOP_SHARE = 0.18
MIN_STOP_WORDS = 4  # a corpus about dogs is not Danish for that
# A word with a number attached, as in python3 or take02, counts as the word.
NUMBERED_WORD = re.compile("[0-9]*([^0-9]{3,})[0-9]*")


def stems_of(
    words: Sequence[str], counts: Sequence[int], settings: TermSettings
) -> list[str | None]:
    """Return each word's stem, or None for a stop word.

    `words` are a corpus's most frequent, in order, and `counts` their occurrences.
    """
    language = settings.language
    if language == "auto":
        language = main_language(words, counts)
        _announce(language)
    # Few words come twice, so the stemmer's cache would only cost time.
    stem = list if language == "none" else Stemmer.Stemmer(language, 0).stemWords
    stop_words = stop_words_of(language)
    # By stem, so that ignoring "product" also ignores "products".
    ignored = set(stem(_without_numbers(settings.stop_words)))
    words = _without_numbers(words)
    return [
        None if root in ignored or _is_stop_word(word, stop_words) else root
        for word, root in zip(words, stem(words), strict=True)
    ]


def main_language(words: Sequence[str], counts: Sequence[int]) -> str:
    """Return the language whose stop words cover most text, or English if none cover much."""
    count_of = dict(zip(words, counts, strict=True))
    covered = {"english": 0}
    for language in LANGUAGE_CODES.values():
        met = [count_of[word] for word in stop_words_of(language) if word in count_of]
        covered[language] = sum(met) if len(met) >= MIN_STOP_WORDS else 0
    best = max(covered, key=covered.__getitem__)
    return best if covered[best] > MIN_STOP_SHARE * sum(counts) else "english"


def stop_words_of(language: str) -> frozenset[str]:
    """Return a language's function words, as in Snowball and NLTK; none if it has no list."""
    from bm25s import stopwords

    name = "EN_PLUS" if language == "english" else language.upper()
    return frozenset(getattr(stopwords, f"STOPWORDS_{name}", ()))


@lru_cache(maxsize=1)  # one command may fit many vocabularies
def _announce(language: str) -> None:
    log.info("Taking stop words and stems from %s", language.title())


def _without_numbers(words: Sequence[str]) -> list[str]:
    return [match[1] if (match := NUMBERED_WORD.fullmatch(word)) else word for word in words]


def _is_stop_word(word: str, stop_words: frozenset[str]) -> bool:
    """Return whether a word is a stop word, or a contraction of them such as i'm or c'est."""
    return word in stop_words or stop_words.issuperset(word.split("'"))
