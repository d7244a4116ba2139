"""Settings for the terms that describe pages."""

from mvlib.settings.base import Settings, setting


class TermSettings(Settings):
    """Terms of pages"""

    max_terms: int = setting(
        50_000, help="How many stems describe pages; those on most pages are kept.", ge=1
    )
