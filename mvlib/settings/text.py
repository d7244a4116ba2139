"""Settings for vocabularies: the words of bigrams, and the terms of pages."""

import re
import unicodedata
from typing import Any, Literal

import Stemmer
from pydantic import field_validator, model_validator
from pydantic_core import PydanticCustomError

from mvlib.settings.base import Settings, setting

# Such an entry among the stop words is a file of them.
LOOKS_LIKE_A_PATH = re.compile(r"/|\.(txt|csv|tsv)$", re.IGNORECASE)
LANGUAGE_CODES = {
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ru": "russian",
    "sv": "swedish",
    "tr": "turkish",
}


Alphabet = Literal["unicode", "ascii"]


class BigramSettings(Settings):
    """Words"""

    vocab_size: int = setting(
        5000, help="How many of the most frequent words to keep.", ge=1, le=10_000_000
    )
    alphabet: Alphabet = setting("unicode", help="ascii keeps only words of the letters a to z.")


class TermSettings(Settings):
    """Terms of pages"""

    max_terms: int = setting(
        50_000, help="How many stems describe pages; the most frequent are kept.", ge=1
    )
    language: str = setting(
        "auto",
        help="Language of stop words and stems, such as german or de; none keeps every word.",
        metavar="NAME",
    )
    stop_words: list[str] = setting(
        [], help="Further words to ignore, or files of them.", metavar="WORD"
    )

    @field_validator("language")
    @classmethod
    def _has_a_stemmer(cls, name: str) -> str:
        name = name.lower()
        name = LANGUAGE_CODES.get(name, name)
        choices = ["auto", "none", *Stemmer.algorithms()]
        if name not in choices:
            raise PydanticCustomError("language", f"one of {', '.join(choices)}")
        return name

    @model_validator(mode="before")
    @classmethod
    def _as_single_words(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Read files of stop words now, so that the settings hold all that decides a result."""
        entries = values.get("stop_words")
        if not (
            isinstance(entries, list | tuple | set) and all(isinstance(e, str) for e in entries)
        ):
            return values
        texts = (_read(entry) if LOOKS_LIKE_A_PATH.search(entry) else entry for entry in entries)
        text = unicodedata.normalize("NFC", "\n".join(texts)).lower().replace("’", "'")
        words = set(re.findall(r"[^\s,;\"]+", re.sub("#.*", "", text)))
        return values | {"stop_words": sorted(w for w in words if not LOOKS_LIKE_A_PATH.search(w))}


def _read(path: str) -> str:
    from mvlib.storage import Location  # slow to import

    file = Location.of(path)
    try:
        return file.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ValueError(f"Cannot read the stop words in {file}, as UTF-8 text: {error}") from None
