"""What all groups of settings share, and the settings that every command has."""

import re
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from mvlib.errors import MvlibError, SettingError


def setting(
    default: Any = ...,
    *,
    help: str,
    metavar: str | None = None,
    positional: bool = False,
    bare: str | None = None,
    **limits: Any,
) -> Any:
    """Declare a setting. `bare` is its flag's value when given alone; `limits` are pydantic's."""
    command_line: dict[str, Any] = {"metavar": metavar, "positional": positional, "bare": bare}
    return Field(default, description=help, json_schema_extra=command_line, **limits)


def value_type(field: FieldInfo) -> Any:
    """Return the type of a setting that is given: `int` for `int | None`."""
    match get_args(field.annotation):
        case (given, types.NoneType):
            return given
    return field.annotation


def flag(setting: str) -> str:
    return f"-{setting}" if len(setting) == 1 else f"--{setting.replace('_', '-')}"


@contextmanager
def flags_spelt_as(names: dict[str, str]) -> Iterator[None]:
    """Reword the errors raised inside for Python, where some flags go by these names."""
    try:
        yield
    except MvlibError as error:
        message = re.sub(
            r"(?<!\S)-[a-z-]+", lambda typed: names.get(typed[0], typed[0]), str(error)
        )
        raise type(error)(message).with_traceback(error.__traceback__) from None


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, values: dict[str, Any], spell: Callable[[str], str] = str) -> Self:
        """Validate this group's settings among `values`. `spell` names one as the user typed it."""
        values = {name: value for name, value in values.items() if name in cls.model_fields}
        for name, field in cls.model_fields.items():
            value = values.get(name)
            if isinstance(value, str) and get_origin(field.annotation) is list:
                values[name] = [value]
            elif isinstance(value, bool) and field.annotation not in (bool, Any):
                values[name] = str(value).lower()  # or keep_runs = true would keep 1
        try:
            return cls(**values)
        except ValidationError as error:
            faults = error.errors()
            first = faults[0]
            if not first["loc"]:
                raise SettingError(first["msg"].removeprefix("Value error, ")) from None
            name = str(first["loc"][0])
            if first["type"] == "missing":
                raise SettingError(f"{spell(name)} must be given.") from None
            reasons = [fault["msg"] for fault in faults if fault["loc"][:1] == (name,)]
            reason = " or ".join(reasons).replace("Input should be ", "")
            raise SettingError(
                f"{spell(name)} should be {reason}, not {first['input']!r}."
            ) from None

    @classmethod
    def merged(cls, *groups: "Settings") -> Self:
        """Take this class's settings from groups that have been checked already."""
        given = {name: getattr(group, name) for group in groups for name in group.model_fields_set}
        return cls.model_construct(**{n: v for n, v in given.items() if n in cls.model_fields})

    def unused(self, names: Iterable[str], reason: str) -> list[str]:
        """Return a warning for each of these settings that the user has changed in vain."""
        changed = self.model_dump(include=set(names), exclude_defaults=True)
        return [f"{flag(name)} has no effect: {reason}." for name in changed]


class SeedSettings(Settings):
    seed: int = setting(0, help="Decides every random choice.", ge=0, lt=2**32)


class EngineSettings(SeedSettings):
    """Engine"""

    engine: Literal["auto", "spark", "threads"] = setting(
        "auto",
        help="auto takes Spark under spark-submit, with --master, or for large or remote input.",
    )
    master: str | None = setting(
        None, help="Spark master; local mode on all cores if unset.", metavar="URL"
    )
    verbose: bool = setting(False, help="Show Spark's own log.")


class JobSettings(EngineSettings):
    """Output and engine"""

    out: str = setting(help="Folder or URI for the result.", metavar="DIR", min_length=1)
    overwrite: bool = setting(False, help="Replace a finished result, once the new one is whole.")


class DemoJobSettings(JobSettings):
    """Output and engine"""

    out: str = setting("mvlib-demo", help="Folder for the result.", metavar="DIR", min_length=1)
