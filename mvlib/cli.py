"""The command line, built from the declared settings."""

import argparse
import logging
import os
import signal
import sys
import typing
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

import mvlib
from mvlib.commands import COMMANDS
from mvlib.errors import MvlibError, SettingError
from mvlib.settings.base import flag, value_type

# As in a shell, the status after a signal is this plus the signal's number.
SIGNALLED = 128


def main(arguments: Sequence[str] | None = None) -> None:
    given = vars(build_parser().parse_args(arguments))
    command = COMMANDS[given["command"]]
    _log_to_stderr()
    # The commands pass no pandas objects to Spark.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    # NumPy and SciPy each have an OpenBLAS, whose idle threads would spin on the other's cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # A scheduler's timeout should stop Spark and give up the lock, as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, _interrupt)
    try:
        job, *groups = (group.checked(given, flag) for group in (command.job, *command.groups))
        summary = _execute(given["command"], job, groups)
        encoding = sys.stdout.encoding or "utf-8"  # a scheduler's may be ASCII
        print(summary.encode(encoding, "replace").decode(encoding))
    except (MvlibError, OSError) as error:
        _fail(str(error), getattr(error, "status", MvlibError.status))
    except MemoryError:
        _fail("Memory ran out. With --engine spark, the pages are kept on disk.", MvlibError.status)
    except KeyboardInterrupt as interrupt:
        number = interrupt.args[0] if interrupt.args else signal.SIGINT
        _fail("Interrupted. Run the command again to finish.", SIGNALLED + number)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _execute(name: str, job: Any, groups: list[Any]) -> str:
    """Run a command. Its imports wait until now, since --help must be quick."""
    from mvlib.engine.launch import announced_to_cluster

    with announced_to_cluster(job.verbose):
        if name == "run":
            from mvlib.schedule.run import reprocess

            return reprocess(job, *groups)
        from mvlib.commands.job import execute

        return execute(name, job, groups)


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def submit(command: str) -> None:
    """Run a command with this script's arguments, as each script in `jobs/` does."""
    main([command, *sys.argv[1:]])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _fail(f"{message}. See `{self.prog} --help`.", SettingError.status)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mvlib", description=mvlib.__doc__)
    parser.add_argument("--version", action="version", version=f"mvlib {mvlib.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        subparser.set_defaults(command=name)
        for group in (*command.groups, command.job):
            section = subparser.add_argument_group(group.__doc__)
            for setting, field in group.model_fields.items():
                _add_argument(section, setting, field)
    return parser


def shown_default(field: FieldInfo) -> str:
    """Return a setting's default as text, which is empty if it is required, off or unset."""
    is_unset = field.is_required() or field.default is False or field.default in (None, [])
    return "" if is_unset else str(field.default)


def _add_argument(section: Any, setting: str, field: FieldInfo) -> None:
    """Add a setting's flag. Values stay strings, for the settings to convert and check."""
    declared: Any = field.json_schema_extra
    default = shown_default(field)
    help = f"{field.description} Default: {default}." if default else field.description
    options: dict[str, Any] = {"help": str(help).replace("%", "%%"), "default": argparse.SUPPRESS}
    annotation = value_type(field)
    if annotation is bool:
        options["action"] = "store_true"
    elif typing.get_origin(annotation) is typing.Literal:
        options["choices"] = typing.get_args(annotation)
    else:
        options["metavar"] = declared["metavar"] or "N"
    if typing.get_origin(annotation) is list:
        options |= {"nargs": "+", "action": "extend"}
    if declared["bare"]:
        options |= {"nargs": "?", "const": declared["bare"]}
    if declared["positional"]:
        section.add_argument(setting, **options)
    else:
        section.add_argument(flag(setting), required=field.is_required(), **options)


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    layout = "%(message)s" if sys.stderr.isatty() else "%(asctime)s mvlib: %(message)s"
    handler.setFormatter(logging.Formatter(layout, "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("mvlib")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def _fail(message: str, status: int) -> NoReturn:
    from mvlib.storage import redacted  # slow to import

    print(f"mvlib: error: {redacted(message)}", file=sys.stderr)
    sys.exit(status)
