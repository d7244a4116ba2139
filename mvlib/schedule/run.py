"""The command: find out cheaply whether anything has changed, and if so publish a new run."""

import re
from dataclasses import replace

from mvlib.corpus.files import find_files
from mvlib.errors import MvlibError
from mvlib.fingerprints import fingerprint
from mvlib.progress import log
from mvlib.runs.lock import Confirm, locked
from mvlib.schedule import recipes, sources
from mvlib.schedule.output import Output
from mvlib.schedule.plan import Plan, places_of, read_plan
from mvlib.settings.base import EngineSettings
from mvlib.settings.schedule import RunSettings
from mvlib.storage import Location, redacted

ATTEMPT_DIGITS = 10


def reprocess(flags: EngineSettings, settings: RunSettings) -> str:
    """Returns the summary."""
    plan = read_plan(settings.file)
    plan = replace(plan, engine=plan.engine.model_copy(update=flags.model_dump(exclude_unset=True)))
    output = Output(Location.of(plan.output.output))
    with locked(output.root) as confirm:
        try:
            return _run(plan, settings, output, confirm)
        except MvlibError as error:
            raise type(error)(_with_keys(str(error), settings.file)) from None


def _run(plan: Plan, settings: RunSettings, output: Output, confirm: Confirm) -> str:
    output.claim()
    source = plan.source
    files, tag_files = find_files(source.paths, source.crawl_prefix), find_files(source.tags)
    latest, ingest = output.latest(), recipes.ingest(plan, [files, tag_files])
    stages = {name: (recipes.stage(plan, name), recipes.names(plan, name)) for name in plan.stages}
    signature = fingerprint(ingest, stages)
    is_whole = all(output.holds(latest.results[stage]) for stage in latest.stages)
    if signature == latest.signature and is_whole and not settings.fresh:
        run, summary = latest, f"Nothing has changed since {output.root / latest.folder}"
    else:
        from mvlib.schedule.draft import Draft  # slow to import

        sizes = sources.sizes_of([*files, *tag_files])
        if not settings.allow_shrink:
            sources.check_sources(output.input_of(latest), sizes, [*source.paths, *source.tags])
        attempt = fingerprint(signature, latest.folder, settings.fresh)[:ATTEMPT_DIGITS]
        output.drop_attempts(but=(folder := output.folder_for(attempt)))
        with Draft(plan, settings, output, latest, folder, sizes, confirm) as draft:
            run, summary = draft.complete(ingest, signature)
        confirm()
        output.publish(run)
    if plan.output.keep_runs:
        try:
            output.prune(run, plan.output.keep_runs)
        except (MvlibError, OSError) as error:  # the run is published all the same
            log.warning("Could not prune old runs: %s", redacted(str(error)))
    return summary


def _with_keys(message: str, file: str) -> str:
    """Messages name flags, where this user has keys."""
    for flag in dict.fromkeys(re.findall(r"(?<!\S)--[a-z-]+", message)):
        key = flag.strip("-").replace("-", "_")
        if (places := places_of(key)) and key not in EngineSettings.model_fields:
            message += f" In {Location.of(file)}, {flag} is {key} {' or '.join(places)}."
    return message
