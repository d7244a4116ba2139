"""The kinds of model. Commands, `mvlib run`, saved files and `mvlib.load` all go by this list."""

from importlib import import_module
from typing import Any, NamedTuple

from mvlib.settings.base import SeedSettings, Settings
from mvlib.settings.cluster import ClusterModelSettings, KccaSettings
from mvlib.settings.facets import FacetModelSettings
from mvlib.settings.taxonomy import TaxonomyModelSettings


class Kind(NamedTuple):
    name: str  # of its modules in `mvlib.models` and `mvlib.report`, and of its model's file
    model: str  # the class in the first of those
    estimator: str  # the class in `mvlib`
    settings: Any  # its bases are groups of settings; it has `columns` and `learns_from`
    command: str = ""  # none for a model of matrices
    summary: str = ""
    group: str = ""  # the column that holds a group's id; its plural is the table of groups
    assignments: str = "assignments"  # the table with a row per page
    details: str = "memberships"  # the table with each page's weights or vector

    @property
    def groups(self) -> str:
        return f"{self.group}s"

    @property
    def setting_groups(self) -> tuple[type[Settings], ...]:
        """The groups that the command shows. The seed is among every command's own settings."""
        return tuple(group for group in self.settings.__bases__ if group is not SeedSettings)

    def model_class(self) -> Any:
        """Import the model's class, which waits until now so that `--help` is quick."""
        return getattr(import_module(f"mvlib.models.{self.name}"), self.model)


FACETS = Kind(
    name="facets",
    model="FacetModel",
    estimator="MPCA",
    settings=FacetModelSettings,
    command="facets",
    summary="Give each word or page a few named facets.",
    group="facet",
    assignments="items",
)
CLUSTERS = Kind(
    name="clusters",
    model="ClusterModel",
    estimator="Clusterer",
    settings=ClusterModelSettings,
    command="cluster",
    summary="Cluster pages by their text and tags.",
    group="cluster",
    details="embeddings",
)
TAXONOMY = Kind(
    name="taxonomy",
    model="TaxonomyModel",
    estimator="Taxonomy",
    settings=TaxonomyModelSettings,
    command="taxonomy",
    summary="Sort pages into a tree of named subjects.",
    group="node",
)
KERNEL_CCA = Kind(name="kcca", model="KccaModel", estimator="KCCA", settings=KccaSettings)

KINDS = {kind.name: kind for kind in (FACETS, CLUSTERS, TAXONOMY, KERNEL_CCA)}
BY_COMMAND = {kind.command: kind for kind in KINDS.values() if kind.command}
