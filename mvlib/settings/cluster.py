"""Settings for clustering."""

from mvlib.settings.base import Settings


class ClusterSettings(Settings):
    """Clusters"""
