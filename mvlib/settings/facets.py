"""Settings for multinomial PCA."""

from mvlib.settings.base import Settings


class FacetSettings(Settings):
    """Facets"""


class StudySettings(Settings):
    """Study"""


class ApplySettings(Settings):
    """Model"""
