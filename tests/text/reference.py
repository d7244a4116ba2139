"""The word rule, one character at a time, and awkward text to try it on."""

import random
import unicodedata
from collections import Counter
from itertools import pairwise

AWKWARD = [
    *["the", "The", "THE", "of", "cat", "don't", "don’t", "rock'n'roll", "dogs'", "'tis", "a''b"],
    *["mp3", "3d", "42", "x²", "٣", "a٣b", "é", "e\u0301", "E\u0301", "café", "cafe\u0301"],
    *[
        "İstanbul",
        "STRAẞE",
        "straße",
        "ΟΔΟΣ",
        "ΟΔΟΣ.Α",
        "Привет",
        "नमस्ते",
        "中文",
        "\u1112\u1161\u11ab",
    ],
    *["\u212a", "<\u0338", "\u0301", "😀", "𝔘𝔫𝔦", "\ufdd0", "ﬁn", "under_score", "e-mail"],
    *["internationalisation", "internationalization", "abcdefgh", "abcdefghi", "x" * 70],
]
GAPS = [*"      \t-\n\r.,'’\0\x0b\u00a0\u202f\u2010\u2014\u2028\u200b\u00ad\u3000", "", " - ", "  "]


def awkward_texts(n_texts, seed):
    rng = random.Random(seed)
    return [
        "".join(rng.choice(AWKWARD) + rng.choice(GAPS) for _ in range(rng.choice([0, 1, 5, 60])))
        for _ in range(n_texts)
    ]


def in_token(character):
    category = unicodedata.category(character)
    return category[0] in "LM" or category == "Nd"


def phrases(text):
    """Lists of tokens that have only spaces and hyphens between them."""
    text = unicodedata.normalize("NFC", text or "").lower().replace("’", "'") + "\n"
    phrase, token = [], ""
    for character, following in pairwise(text + "\n"):
        if in_token(character) or (character == "'" and token and in_token(following)):
            token += character
            continue
        if token:
            phrase.append(token)
            token = ""
        if character not in "\t-\u2010\u2011" and unicodedata.category(character) != "Zs":
            yield phrase
            phrase = []


def count(texts, size):
    """([(word, count)] in order, {(first, second): count})."""
    every_phrase = [phrase for text in texts for phrase in phrases(text)]
    words = Counter(
        token for phrase in every_phrase for token in phrase if not any(map(str.isdecimal, token))
    )
    vocabulary = dict(sorted(words.items(), key=lambda item: (-item[1], item[0]))[:size])
    bigrams = Counter(
        pair
        for phrase in every_phrase
        for pair in pairwise(phrase)
        if pair[0] in vocabulary and pair[1] in vocabulary
    )
    return list(vocabulary.items()), dict(bigrams)
