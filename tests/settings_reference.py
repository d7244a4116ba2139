"""Write docs/settings.md from the declared settings: python -m tests.settings_reference"""

import typing
from pathlib import Path

from mvlib.cli import shown_default
from mvlib.commands import COMMANDS
from mvlib.settings.base import flag, value_type

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
OPENING = """\
# Commands and settings

`spark-submit jobs/NAME.py ARGS` equals `mvlib NAME ARGS`. [Operation](operation.md) has the exit
statuses, and the TOML keys of `mvlib run`.

| Command | What it does |
|---|---|
"""


def row(name, field):
    declared, annotation = field.json_schema_extra, value_type(field)
    value = "" if annotation is bool else declared["metavar"] or "N"
    if typing.get_origin(annotation) is typing.Literal:
        value = "{" + ", ".join(typing.get_args(annotation)) + "}"
    if typing.get_origin(annotation) is list:
        value += "…"
    typed = value if declared["positional"] else f"{flag(name)} {value}".strip()
    default = "required" if field.is_required() else shown_default(field)
    return f"| `{typed}` | {default} | {field.description} |".replace("|off", "\\|off")


def render():
    users = {}
    for command, declared in COMMANDS.items():
        for group in (*declared.groups, declared.job):
            for name, field in group.model_fields.items():
                users.setdefault(row(name, field), []).append(f"`{command}`")
    sections = {}
    for line, commands in users.items():
        title = "every command" if len(commands) == len(COMMANDS) else ", ".join(commands)
        sections.setdefault(title, []).append(line)

    text = OPENING + "".join(f"| `{name}` | {c.summary} |\n" for name, c in COMMANDS.items())
    for title, lines in sections.items():
        text += f"\n## For {title}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        text += "\n".join(lines) + "\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(render())
