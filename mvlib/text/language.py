"""Stop words and stems."""

from collections.abc import Sequence

import Stemmer

from mvlib.settings.terms import TermSettings


def stems_of(
    words: Sequence[str], counts: Sequence[int], settings: TermSettings
) -> tuple[list[str | None], str]:
    """Each word's stem, None for a stop word, and the language that was used.

    `words` are a corpus's most frequent, in order, and `counts` their occurrences.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    stems = Stemmer.Stemmer("english").stemWords(words)
    return [
        None if word in ENGLISH_STOP_WORDS else stem
        for word, stem in zip(words, stems, strict=True)
    ], "english"
