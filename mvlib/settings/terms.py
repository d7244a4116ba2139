"""Settings for the terms that describe pages."""

import re

import Stemmer
from pydantic import field_validator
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
