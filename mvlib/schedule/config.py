"""A run's TOML file, read and checked."""

import difflib
import os
import posixpath
import tomllib
from dataclasses import dataclass
from typing import Any

from mvlib.errors import MvlibError, SettingError
from mvlib.models.registry import BY_COMMAND, FACETS
from mvlib.settings.base import EngineSettings, Settings
from mvlib.settings.facets import FacetSettings
from mvlib.settings.schedule import OutputSettings, StartSettings
from mvlib.settings.sources import PageSettings
from mvlib.settings.text import LOOKS_LIKE_A_PATH, BigramSettings, TermSettings
from mvlib.storage import Location, is_uri, split_options

TOP, INPUT = "", "input"
# In the order in which they run.
STAGES: dict[str, tuple[type[Settings], ...]] = {
    "bigrams": (BigramSettings,),
    "word_facets": (FacetSettings, BigramSettings),
    "page_facets": (FacetSettings, TermSettings),
    **{name: kind.setting_groups for name, kind in BY_COMMAND.items() if kind != FACETS},
}
MODEL_STAGES = {stage: BY_COMMAND.get(stage, FACETS) for stage in STAGES if stage != "bigrams"}
SECTIONS = {TOP: (OutputSettings, EngineSettings), INPUT: (PageSettings,)} | STAGES
SECTIONS |= {stage: (*STAGES[stage], StartSettings) for stage in MODEL_STAGES}
IMPLIED = {"word_facets": {"of": "words"}, "page_facets": {"of": "pages"}}
PATH_KEYS = {"output", "names", "paths", "tags", "crawl_prefix", "start_from"}


@dataclass(frozen=True)
class RunConfig:
    """The checked contents of a run's file, with every path made absolute."""

    output: OutputSettings
    engine: EngineSettings
    source: PageSettings
    stages: dict[str, list[Any]]  # the groups of settings that STAGES names
    names: dict[str, dict[int, str]]  # by stage, then by id
    starts: dict[str, str | None]  # each model stage's `start_from`

    def model_settings(self, stage: str) -> Any:
        return MODEL_STAGES[stage].settings.merged(self.engine, *self.stages[stage])

    @property
    def columns(self) -> list[str]:
        """The input columns that the models read, apart from text and tags."""
        return sorted({c for stage in self.starts for c in self.model_settings(stage).columns})


def read_config(name: str) -> RunConfig:
    file = Location.of(name)
    content = _read_toml(file)
    sections = {key: value for key, value in content.items() if isinstance(value, dict)}
    for section in sections:
        _check_section(file, section, [INPUT, *STAGES])
    sections[TOP] = {key: value for key, value in content.items() if key not in sections}
    if "word_facets" in sections:  # its words are those of [bigrams], unless it says otherwise
        sections["word_facets"] = sections.get("bigrams", {}) | sections["word_facets"]
    groups = {
        section: _settings(file, section, sections.get(section, {}))
        for section in SECTIONS
        if section in sections or section not in STAGES
    }
    (output, engine), (source,) = groups.pop(TOP), groups.pop(INPUT)
    if not source.paths:
        raise SettingError(f"In {file}, paths is empty. Name the input's files or folders.")
    names = _read_names(Location.of(output.names)) if output.names else {}
    if names.get("page_facets") and sections.get("page_facets", {}).get("supervised"):
        raise SettingError(f"Supervised facets are named by their labels, not in {output.names}.")
    starts = {stage: groups[stage].pop().start_from for stage in MODEL_STAGES if stage in groups}
    return RunConfig(output, engine, source, groups, names, starts)


def places_of(key: str) -> list[str]:
    """List the places in the file where a setting may stand, as users would say them."""
    return [_place(section) for section in SECTIONS if key in _keys(section)]


def _place(section: str) -> str:
    return f"under [{section}]" if section else "above the first section"


def _keys(section: str) -> list[str]:
    keys = (key for group in SECTIONS[section] for key in group.model_fields)
    return [key for key in keys if key not in IMPLIED.get(section, {})]


def _check_section(file: Location, section: str, known: list[str]) -> None:
    if section not in known:
        hint = _hint(section, [f"[{name}]" for name in known])
        raise SettingError(f"{file} has an unknown section [{section}]. {hint}")


def _settings(file: Location, section: str, given: dict[str, Any]) -> list[Any]:
    where = f"In {file}, {_place(section)}"
    for key in given.keys() - _keys(section):
        if key in SECTIONS:
            advice = f"Write it as a section, [{key}]."
        elif places := places_of(key):
            advice = f"It belongs {' or '.join(places)}."
        else:
            advice = _hint(key, _keys(section))
        raise SettingError(f"{where}, there is no setting {key}. {advice}")
    try:
        given = {key: _anchored(key, value, file) for key, value in given.items()}
        given |= IMPLIED.get(section, {})
        return [group.checked(given) for group in SECTIONS[section]]
    except SettingError as error:
        raise SettingError(f"{where}, {error}") from None


def _hint(typed: str, known: list[str]) -> str:
    typed = typed.lower().strip("-").replace("-", "_")
    close = difflib.get_close_matches(typed, known, 1, 0.5)
    choices = f"The choices are {', '.join(known)}."
    return f"Did you mean {close[0]}?" if close else choices


def _anchored(key: str, value: Any, file: Location) -> Any:
    """Resolve relative paths against the file, since a scheduler may run from anywhere."""
    if isinstance(value, list):
        return [_anchored(key, item, file) for item in value]
    if not isinstance(value, str):
        return value
    is_word_file = key == "stop_words" and LOOKS_LIKE_A_PATH.search(value)
    is_model_folder = key == "encoder" and value.strip() and (file.parent / value).is_folder()
    if not (key in PATH_KEYS or is_word_file or is_model_folder):
        return value
    if not value.strip():
        raise SettingError(f"{key} names an empty path.")
    path = os.path.expanduser(value)
    if is_uri(path) or os.path.isabs(path):
        return path
    address, options = split_options(file.path if file.is_local else file.uri)
    path = posixpath.join(posixpath.dirname(address), path)
    return os.path.normpath(path) if file.is_local else path + options


def _read_names(file: Location) -> dict[str, dict[int, str]]:
    form = 'Write a section such as [cluster], then lines such as 3 = "Cooking".'
    names: dict[str, dict[int, str]] = {}
    for stage, entries in _read_toml(file).items():
        if not isinstance(entries, dict):
            raise SettingError(f"In {file}, {stage} is under no section. {form}")
        _check_section(file, stage, list(MODEL_STAGES))
        for id, name in entries.items():
            if not (id.isdecimal() and isinstance(name, str) and name.strip()):
                raise SettingError(f"In {file}, {id} = {name!r} is no id with a name. {form}")
        names[stage] = {int(id): name.strip() for id, name in entries.items()}
    return names


def _read_toml(file: Location) -> dict[str, Any]:
    if not file.is_file():
        raise MvlibError(f"There is no file {file}.")
    try:
        return tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except UnicodeError:
        raise SettingError(f"{file} is not UTF-8. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(
            f'{file} is not TOML: {error}. Text goes in "straight quotes".'
        ) from None
