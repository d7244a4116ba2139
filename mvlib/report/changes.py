"""The report on a scheduled run: what it did, and how its models differ from the last ones."""

from collections import Counter
from typing import Any

from mvlib.report.content import Item, Report, Section, Table

# What a reader most needs to know comes first.
CHANGES = "new", "gone", "moved", "grown", "shrunk"
MAX_GROUPS, MAX_MOVES = 300, 20
UNPLACED = "(not placed)"


def describe_run(run: str, folders: dict[str, str], metrics: dict[str, dict[str, Any]]) -> Report:
    """Make a run's report. `run` and the stages' `folders` are relative to the output."""
    read = metrics["ingest"]
    report = Report(f"A run on {read['pages']:,} pages")
    rows = []
    for stage, folder in folders.items():
        own, is_redone = metrics[stage], folder.startswith(run)
        outcome = _outcome(own) if is_redone else "unchanged"
        link = None if stage == "ingest" else f"../../{folder}/report.html"
        seconds = sum(own["seconds"].values()) if is_redone else 0
        number = folder.split("/")[1].partition("-")[0]
        rows.append((Item(stage, href=link), own["title"], outcome, seconds, number))
        report.highlights.append(f"{stage:<12} {own['title']}: {outcome}")
        report.warnings += [f"{stage}: {warning}" for warning in own["warnings"]]
        if is_redone and "changes" in own:
            report.sections += change_sections(own, f"{stage}: ")
    columns = ["Stage", "Result", "This run", "Seconds", "From run"]
    report.sections.insert(0, Table("Stages", columns, rows))
    return report


def change_sections(metrics: dict[str, Any], prefix: str = "") -> list[Section]:
    changes, of = metrics["changes"], metrics.get("of", "pages").title()
    kind = changes["kind"].title()
    changed = sorted(
        (group for group in changes["groups"] if group["change"] in CHANGES),
        key=lambda group: (
            min(CHANGES.index(group["change"]), CHANGES.index("grown")),  # shrunk ranks with grown
            -abs(group["after"] - group["before"]),
        ),
    )
    rows = [(str(g["id"]), g["name"], g["change"], g["before"], g["after"]) for g in changed]
    names = {group["id"]: f"{group['id']}: {group['name']}" for group in changes["groups"]}
    moves = [
        (names.get(move["from"], UNPLACED), names.get(move["to"], UNPLACED), move["items"])
        for move in changes["moves"][:MAX_MOVES]
    ]
    columns, note = [kind, "Name", "Change", "Before", "Now"], f"{_outcome(metrics)}."
    sections: list[Section] = [Table(f"{prefix}Changes", columns, rows[:MAX_GROUPS], note)]
    if moves:
        sections.append(Table(f"{prefix}Largest moves", ["From", "To", of], moves))
    return sections


def _outcome(metrics: dict[str, Any]) -> str:
    if "files_parsed" in metrics:
        n_files = metrics["files_parsed"] + metrics["files_reused"]
        return f"parsed {metrics['files_parsed']:,} of {n_files:,} files"
    if "changes" not in metrics:
        return "new"
    changes = metrics["changes"]
    groups = Counter(group["change"] for group in changes["groups"])
    tallies = {f"{changes['kind']}s": groups, metrics.get("of", "pages"): Counter(changes["items"])}
    return "; ".join(
        f"{noun} {', '.join(f'{tally[k]:,} {k}' for k in CHANGES if tally[k]) or 'as before'}"
        for noun, tally in tallies.items()
    )
