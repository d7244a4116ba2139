"""The commands, and the groups of settings that each one takes."""

from typing import NamedTuple

from mvlib.settings.base import DemoJobSettings, EngineSettings, JobSettings, Settings
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.cluster import ClusterSettings, CompareSettings, TagSettings
from mvlib.settings.corpus import ExportSettings, InputSettings, PageSettings
from mvlib.settings.facets import ApplySettings, FacetSettings, StudySettings
from mvlib.settings.schedule import RunSettings
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.settings.terms import TermSettings


class Command(NamedTuple):
    """`mvlib NAME` calls `run(job, *groups)` of the module `mvlib.stages.NAME`.

    `mvlib run`, whose stages are several jobs, is in `mvlib.schedule`.
    """

    summary: str
    groups: tuple[type[Settings], ...]
    job: type[EngineSettings] = JobSettings


COMMANDS = {
    "demo": Command("Try mvlib on text that is already installed.", (), DemoJobSettings),
    "ingest": Command("Read crawls, tables and tags into one table of pages.", (PageSettings,)),
    "bigrams": Command(
        "Count the most frequent words, and their bigrams.", (InputSettings, BigramSettings)
    ),
    "facets": Command(
        "Give each word or page a few named facets.",
        (PageSettings, FacetSettings, TermSettings, BigramSettings, ExportSettings),
    ),
    "cluster": Command(
        "Cluster pages by their text and tags.",
        (PageSettings, ClusterSettings, TermSettings, ExportSettings),
    ),
    "taxonomy": Command(
        "Sort pages into a tree of named subjects.",
        (PageSettings, TaxonomySettings, TermSettings, ExportSettings),
    ),
    "run": Command(
        "Bring the stages of a TOML file up to date, as on a schedule.",
        (RunSettings,),
        EngineSettings,
    ),
    "apply": Command(
        "Give new pages the facets, clusters or subjects of a saved model.",
        (ApplySettings, PageSettings, ExportSettings),
    ),
    "tags": Command(
        "Predict tags, pick the pages most worth tagging, or score tags.",
        (TagSettings, PageSettings, TermSettings),
    ),
    "compare": Command(
        "Score every clustering method on labelled pages.",
        (PageSettings, CompareSettings, TermSettings),
    ),
    "study": Command(
        "Measure how components per item depend on item length and on K.",
        (PageSettings, StudySettings, TermSettings, BigramSettings),
    ),
}
