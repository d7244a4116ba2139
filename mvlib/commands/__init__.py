"""The commands: each reads, computes and writes. This module lists them, with their settings."""

from typing import NamedTuple

from mvlib.models.registry import BY_COMMAND
from mvlib.settings.base import DemoJobSettings, EngineSettings, JobSettings, Settings
from mvlib.settings.cluster import CompareSettings, TagSettings
from mvlib.settings.facets import StudySettings
from mvlib.settings.schedule import RunSettings
from mvlib.settings.sources import ApplySettings, ExportSettings, InputSettings, PageSettings
from mvlib.settings.text import BigramSettings, TermSettings


class Command(NamedTuple):
    """`mvlib NAME` calls `run(job, *groups)` of the module `mvlib.commands.NAME`.

    The commands that fit a kind of model share the module `fit`, and `run` is in `mvlib.schedule`.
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
    **{
        name: Command(kind.summary, (PageSettings, *kind.setting_groups, ExportSettings))
        for name, kind in BY_COMMAND.items()
    },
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
