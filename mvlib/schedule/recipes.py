"""Fingerprints of what decides each stage's result. While they stand, so does the result.

A stage's *basis* is its recipe with its input. A run's *signature* covers all of its files and
recipes. An *attempt* is a signature on top of one published run, and names the run's folder.
"""

from collections.abc import Iterable

from mvlib.corpus.files import InputFile
from mvlib.fingerprints import fingerprint
from mvlib.schedule.plan import Plan

# Raise it with any change to what a stage makes of the same input and settings.
ALGORITHM_VERSION = 1
# Raise it with any change to the records that a file gives.
READER_VERSION = 2
# These decide which files are read, but nothing about any one file's records.
_CHOICE_OF_FILES = {"paths", "tags", "crawl_prefix", "skip_bad"}


def parsing(plan: Plan) -> str:
    settings = plan.source.model_dump(exclude=_CHOICE_OF_FILES)
    return fingerprint(READER_VERSION, settings, plan.columns)


def ingest(plan: Plan, listings: Iterable[list[InputFile]]) -> str:
    versions = [[file.version for file in files] for files in listings]
    return fingerprint(parsing(plan), plan.source.skip_bad, versions)


def stage(plan: Plan, name: str) -> str:
    """Apart from its pages."""
    settings = [group.model_dump() for group in plan.stages[name]]
    return fingerprint(ALGORITHM_VERSION, plan.engine.seed, settings)


def names(plan: Plan, stage: str) -> str:
    return fingerprint(plan.names.get(stage, {}))
