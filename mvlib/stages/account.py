"""The account of a reading, as the user gets it: metrics, facts, warnings and refusals."""

from mvlib.corpus.columns import Columns
from mvlib.corpus.ledger import CONFLICT, LOSSES, SURPRISES, Ledger, count_skips
from mvlib.corpus.usage import columns_used
from mvlib.errors import MvlibError
from mvlib.report.content import Table
from mvlib.settings.corpus import InputSettings
from mvlib.stages.job import Job


def for_records(
    job: Job, settings: InputSettings, ledger: Ledger, n_kept: int | None = None
) -> None:
    check_skips(settings, count_skips(ledger.set_aside))
    reasons = sorted(ledger.set_aside.items(), key=lambda item: (-item[1], item[0]))
    reasons = [(reason, count) for reason, count in reasons if count]
    n_kept = ledger.records - ledger.set_aside.total() if n_kept is None else n_kept
    if not n_kept:
        found = ", ".join(f"{reason} ({count:,})" for reason, count in reasons) or "no records"
        raise MvlibError(f"{', '.join(settings.paths)} holds no pages. Found: {found}.")
    job.metrics |= {"records": ledger.records, "records_kept": n_kept, "set_aside": dict(reasons)}
    rows = [("read", ledger.records), ("kept", n_kept), *reasons]
    job.report.appendix.append(Table("Records", ["What became of them", "Records"], rows))
    for reason in filter(ledger.set_aside.get, SURPRISES):
        job.report.facts[reason.capitalize()] = ledger.set_aside[reason]
    if ledger.n_renamed:
        job.metrics["pages_with_shared_id"] = ledger.n_renamed
        job.report.facts["Shared an id, so named ID#HASH"] = ledger.n_renamed
    if ledger.encodings:
        job.metrics["encodings"] = ledger.encodings
        job.report.facts["Encoding"] = _describe_encodings(ledger)
    _warn_of_losses(job, ledger)


def for_columns(job: Job, columns: Columns, ledger: Ledger) -> None:
    job.metrics["columns"] = used = columns_used(columns, ledger)
    if description := _describe_columns(used, ledger):
        job.report.facts["Columns"] = description


def for_tag_files(
    job: Job, columns: Columns, ledger: Ledger, n_listed: int, n_matched: int
) -> None:
    used = columns_used(columns, ledger)
    job.metrics["tag_files"] = {
        "records": ledger.records,
        "set_aside": dict(ledger.set_aside),
        "addresses": n_listed,
        "matched": n_matched,
        "columns": used,
    }
    if description := _describe_columns(used, ledger):
        job.report.facts["Tag files' columns"] = description
    job.report.facts["Tagged addresses matched"] = f"{n_matched:,} of {n_listed:,}"
    if ledger.encodings.keys() - {"utf-8"}:
        job.report.facts["Tag files' encoding"] = _describe_encodings(ledger)
    _warn_of_losses(job, ledger)


def check_skips(settings: InputSettings, n_damaged: int) -> None:
    """Each task holds itself to the limit, but only the driver knows their sum."""
    if n_damaged > settings.skip_bad:
        raise MvlibError(
            f"{n_damaged:,} files or rows are damaged, over --skip-bad {settings.skip_bad}. "
            "Raise it, or leave it out to have the first one named."
        )


def _describe_columns(used: dict[str, list[str]], ledger: Ledger) -> str:
    """Such as `text: Title, Body; id: URL; tags: Keywords (split at spaces)`."""
    roles = "; ".join(f"{role}: {', '.join(names)}" for role, names in used.items() if names)
    separator = ledger.tag_stats.separator
    return f"{roles} (split at {separator})" if separator else roles


def _describe_encodings(ledger: Ledger) -> str:
    """Such as `utf-8; Windows-1252 (first in old.csv)`."""
    found = sorted(ledger.encodings.items(), key=lambda item: (item[0] != "utf-8", item))
    return "; ".join(
        name if name == "utf-8" else f"{name} (first in {file})" for name, file in found
    )


def _warn_of_losses(job: Job, ledger: Ledger) -> None:
    for reason in filter(ledger.set_aside.get, LOSSES):
        remedy = " If rows share ids by chance, set --id-column none." if reason == CONFLICT else ""
        job.report.warnings.append(
            f"{ledger.set_aside[reason]:,} left out as: {reason}. See the table `rejected`.{remedy}"
        )
