"""Fingerprints of what decides each stage's result. While they stand, so does the result."""

from mvlib.corpus.files import find_files
from mvlib.fingerprints import fingerprint
from mvlib.schedule.plan import Plan
from mvlib.settings.terms import LOOKS_LIKE_A_PATH, TermSettings

# Raise it with any change to what a stage makes of the same input and settings.
ALGORITHM_VERSION = 1
# These decide which files are read, but nothing about any one file's records.
_CHOICE_OF_FILES = {"paths", "tags", "crawl_prefix", "skip_bad"}


def parsing(plan: Plan) -> str:
    settings = plan.source.model_dump(exclude=_CHOICE_OF_FILES)
    return fingerprint(ALGORITHM_VERSION, settings, plan.columns)


def ingest(plan: Plan) -> str:
    source = plan.source
    listings = find_files(source.paths, source.crawl_prefix), find_files(source.tags)
    versions = [[file.version for file in files] for files in listings]
    return fingerprint(parsing(plan), source.skip_bad, versions)


def stage(plan: Plan, name: str) -> str:
    """Apart from its pages."""
    groups = plan.stages[name]
    entries = [e for group in groups if isinstance(group, TermSettings) for e in group.stop_words]
    lists = find_files(list(filter(LOOKS_LIKE_A_PATH.search, entries)))
    contents = [file.location.read_bytes().hex() for file in lists]
    settings = [group.model_dump() for group in groups]
    return fingerprint(ALGORITHM_VERSION, plan.engine.seed, settings, contents)


def names(plan: Plan, stage: str) -> str:
    return fingerprint(plan.names.get(stage, {}))
