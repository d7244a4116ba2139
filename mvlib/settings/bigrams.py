"""Settings for counting words and bigrams."""

from typing import Literal

from mvlib.settings.base import Settings, setting

Alphabet = Literal["unicode", "ascii"]


class BigramSettings(Settings):
    """Words"""

    vocab_size: int = setting(
        5000, help="How many of the most frequent words to keep.", ge=1, le=10_000_000
    )
    alphabet: Alphabet = setting("unicode", help="ascii keeps only words of the letters a to z.")
