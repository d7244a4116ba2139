"""Cache keys: fingerprints of what decides a result, which is redone only if they change.

A stage's *basis* covers its settings and its input. A run's *signature* covers all files and
settings. An *attempt* is a signature on top of one published run, and names the run's folder.
"""

from collections.abc import Iterable

from mvlib.schedule.config import RunConfig
from mvlib.sources.listing import InputFile
from mvlib.utils.caches import fingerprint

# Raise it with any change to what a stage makes of the same input and settings.
ALGORITHM_VERSION = 4
# Raise it with any change to the records that a file gives.
READER_VERSION = 3
# These decide which files are read, but nothing about any one file's records.
_CHOICE_OF_FILES = {"paths", "tags", "crawl_prefix", "skip_bad"}


def parsing(config: RunConfig) -> str:
    settings = config.source.model_dump(exclude=_CHOICE_OF_FILES)
    return fingerprint(READER_VERSION, settings, config.columns)


def ingest(config: RunConfig, listings: Iterable[list[InputFile]]) -> str:
    versions = [[file.version for file in files] for files in listings]
    return fingerprint(parsing(config), config.source.skip_bad, versions)


def stage(config: RunConfig, name: str) -> str:
    """Fingerprint a stage's settings, seed and algorithm, but not its pages."""
    settings = [group.model_dump() for group in config.stages[name]]
    return fingerprint(ALGORITHM_VERSION, config.engine.seed, settings)


def names(config: RunConfig, stage: str) -> str:
    return fingerprint(config.names.get(stage, {}))
