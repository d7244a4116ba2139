"""Settings for reading pages."""

from mvlib.settings.base import Settings, setting


class InputSettings(Settings):
    """Input"""

    paths: list[str] = setting(
        help="Files, folders, globs, URIs or an earlier result.", metavar="INPUT", positional=True
    )


class PageSettings(InputSettings):
    """Input"""


class ExportSettings(Settings):
    """Export"""
