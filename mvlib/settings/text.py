"""Settings for vocabularies: the words of bigrams, and the terms of pages."""

import re
import unicodedata
from typing import Any, Literal

import Stemmer
from pydantic import field_validator, model_validator
from pydantic_core import PydanticCustomError

from mvlib.settings.base import Settings, setting
from mvlib.utils.languages import NAMES, code_of

# Such an entry among the stop words is a file of them.
LOOKS_LIKE_A_PATH = re.compile(r"/|\.(txt|csv|tsv)$", re.IGNORECASE)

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
        help="Treat all pages as one language, such as german or de; none keeps every word.",
        metavar="NAME",
    )
    only_languages: list[str] = setting(
        [], help="Set aside pages in any other language than these.", metavar="NAME"
    )
    stop_words: list[str] = setting(
        [], help="Further words to ignore, or files of them.", metavar="WORD"
    )

    @field_validator("language")
    @classmethod
    def _is_a_language(cls, name: str) -> str:
        if name.lower() in ("auto", "none", *Stemmer.algorithms()):
            return name.lower()
        return NAMES[_known_code(name)].lower()

    @field_validator("only_languages")
    @classmethod
    def _as_codes(cls, lists: list[str]) -> list[str]:
        return sorted({_known_code(name) for names in lists for name in names.split(",")})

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


def _known_code(language: str) -> str:
    if not (code := code_of(language)):
        raise PydanticCustomError("language", "a language's name or code, such as german or de")
    return code


def _read(path: str) -> str:
    from mvlib.storage import Location  # slow to import

    file = Location.of(path)
    try:
        return file.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ValueError(f"Cannot read the stop words in {file}, as UTF-8 text: {error}") from None
