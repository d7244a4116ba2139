"""The part of a report that says what was read, and what was left out."""

from typing import Any

from mvlib.report.content import Report, Table
from mvlib.sources.read_stats import CONFLICT, HARMLESS_REASONS, LOSSES


def describe_reading(report: Report, metrics: dict[str, Any]) -> None:
    set_aside = metrics["set_aside"]
    rows = [("read", metrics["records"]), ("kept", metrics["records_kept"]), *set_aside.items()]
    report.appendix.append(Table("Records", ["What became of them", "Records"], rows))
    facts = {reason.capitalize(): set_aside.get(reason) for reason in HARMLESS_REASONS}
    facts["Shared an id, so named ID#HASH"] = metrics.get("pages_with_shared_id")
    facts |= {"Encoding": _encodings(metrics), "Columns": _columns(metrics)}
    report.warnings += _losses(set_aside)
    if tags := metrics.get("tag_files"):
        facts["Tag files' columns"] = _columns(tags)
        facts["Tagged addresses matched"] = f"{tags['matched']:,} of {tags['addresses']:,}"
        if (encodings := _encodings(tags)) != "utf-8":
            facts["Tag files' encoding"] = encodings
        report.warnings += _losses(tags["set_aside"])
    if n_blank := metrics.get("pages_without_text"):
        report.warnings.append(f"{n_blank:,} of {metrics['pages']:,} pages have no text.")
    report.facts |= {title: value for title, value in facts.items() if value}


def _columns(metrics: dict[str, Any]) -> str:
    """Return, for example, `text: Title, Body; id: URL; tags: Keywords (split at spaces)`."""
    used, separator = metrics.get("columns", {}), metrics.get("tags_split_at")
    roles = "; ".join(f"{role}: {', '.join(names)}" for role, names in used.items() if names)
    return f"{roles} (split at {separator})" if separator else roles


def _encodings(metrics: dict[str, Any]) -> str:
    """Return, for example, `utf-8; Windows-1252 (first in old.csv)`."""
    found = sorted(
        metrics.get("encodings", {}).items(), key=lambda pair: (pair[0] != "utf-8", pair)
    )
    return "; ".join(
        name if name == "utf-8" else f"{name} (first in {file})" for name, file in found
    )


def _losses(set_aside: dict[str, int]) -> list[str]:
    remedies = {CONFLICT: " If rows share ids by chance, set --id-column none."}
    return [
        f"{set_aside[reason]:,} left out as: {reason}. See the table `rejected`."
        + remedies.get(reason, "")
        for reason in filter(set_aside.get, LOSSES)
    ]
