"""The command: find out cheaply whether anything has changed, and if so publish a new run."""

import re
from dataclasses import replace

from mvlib.errors import MvlibError
from mvlib.progress import log
from mvlib.results.lock import Confirm, locked
from mvlib.schedule import cache_keys, shrinkage
from mvlib.schedule.config import RunConfig, places_of, read_config
from mvlib.schedule.output import Output
from mvlib.settings.base import EngineSettings
from mvlib.settings.schedule import RunSettings
from mvlib.sources.listing import find_files
from mvlib.storage import Location, redacted
from mvlib.utils.caches import fingerprint

ATTEMPT_DIGITS = 10


def reprocess(flags: EngineSettings, settings: RunSettings) -> str:
    """Carry out `mvlib run`, and return its summary."""
    config = read_config(settings.file)
    engine = config.engine.model_copy(update=flags.model_dump(exclude_unset=True))
    config = replace(config, engine=engine)
    output = Output(Location.of(config.output.output))
    with locked(output.root) as confirm:
        try:
            return _run(config, settings, output, confirm)
        except MvlibError as error:
            raise type(error)(_with_keys(str(error), settings.file)) from None


def _run(config: RunConfig, settings: RunSettings, output: Output, confirm: Confirm) -> str:
    output.claim()
    source = config.source
    files, tag_files = find_files(source.paths, source.crawl_prefix), find_files(source.tags)
    latest, ingest = output.latest(), cache_keys.ingest(config, [files, tag_files])
    stages = {
        name: (cache_keys.stage(config, name), cache_keys.names(config, name))
        for name in config.stages
    }
    signature = fingerprint(ingest, stages)
    is_whole = all(output.holds(latest.results[stage]) for stage in latest.stages)
    if signature == latest.signature and is_whole and not settings.fresh:
        run, summary = latest, f"Nothing has changed since {output.root / latest.folder}"
    else:
        from mvlib.schedule.pending import PendingRun  # slow to import

        sizes = {str(file): file.size for file in [*files, *tag_files]}
        if not settings.allow_shrink:
            shrinkage.check_sources(output.input_of(latest), sizes, [*source.paths, *source.tags])
        attempt = fingerprint(signature, latest.folder, config.starts, settings.fresh)
        output.drop_attempts(but=(folder := output.folder_for(attempt[:ATTEMPT_DIGITS])))
        with PendingRun(config, settings, output, latest, folder, sizes, confirm) as pending:
            run, summary = pending.complete(ingest, signature)
        confirm()
        output.publish(run)
    if config.output.keep_runs:
        try:
            output.prune(run, config.output.keep_runs)
        except (MvlibError, OSError) as error:  # the run is published all the same
            log.warning("Could not prune old runs: %s", redacted(str(error)))
    return summary


def _with_keys(message: str, file: str) -> str:
    """Add to an error message the TOML key of each flag that it names."""
    for flag in dict.fromkeys(re.findall(r"(?<!\S)--[a-z-]+", message)):
        key = flag.strip("-").replace("-", "_")
        if (places := places_of(key)) and key not in EngineSettings.model_fields:
            message += f" In {Location.of(file)}, {flag} is {key} {' or '.join(places)}."
    return message
