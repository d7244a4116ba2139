"""Settings for the taxonomy."""

from mvlib.settings.base import SeedSettings, setting
from mvlib.settings.cluster import ViewSettings
from mvlib.settings.text import TermSettings


class TaxonomySettings(ViewSettings):
    """Taxonomy"""

    k: int | None = setting(
        None, help="Nodes at the top level; chosen from the data if unset.", ge=1, le=100
    )
    depth: int = setting(3, help="The most levels; small branches end sooner.", ge=1, le=6)
    leaves: int | None = setting(
        None,
        help="About how many leaves; if unset, 3 times the root of the pages, up to 400.",
        ge=1,
        le=1000,
    )
    leaves_per_page: int = setting(3, help="The most leaves that a page sits in.", ge=1)


class TaxonomyModelSettings(TaxonomySettings, TermSettings, SeedSettings):
    """All that decides a taxonomy."""
