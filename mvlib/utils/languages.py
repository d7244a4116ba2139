"""The codes and English names of the languages that mvlib can detect."""

import re

import pycld2
from icu4py.locale import Locale

# CLD2 has some withdrawn codes, and ICU leaves a macrolanguage's members as they are.
_USUAL_CODES = {"iw": "he", "jw": "jv", "nb": "no", "arb": "ar", "cmn": "zh", "swh": "sw"}
_USUAL_NAMES = {"lo": "Lao", "nn": "Nynorsk", "zh": "Chinese"}
_CODE = re.compile(r"([a-z]{2,3})(?:[-_,;\n].*)?", re.DOTALL)

NAMES = {
    _USUAL_CODES.get(code, code): name.replace("_", " ").title()
    for name, code in pycld2.LANGUAGES
    if name in pycld2.DETECTED_LANGUAGES and code.isalpha() and not name.startswith("X_")
} | _USUAL_NAMES
_CODES = {name.lower(): code for code, name in NAMES.items()}


def code_of(language: str) -> str | None:
    """Return the ISO 639-1 code for de, de-AT, deu_Latn or German; None if it is no language.

    Of a list, such as Common Crawl's `deu,eng`, the first counts. A language that has no code of
    two letters keeps its three.
    """
    language = language.strip().lower()
    if language in _CODES:
        return _CODES[language]
    code = Locale(match[1]).language if (match := _CODE.fullmatch(language)) else ""
    code = _USUAL_CODES.get(code, code)
    return code if code in NAMES else None
