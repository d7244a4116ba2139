"""Saving a model in the one file format, and finding it wherever an interface has put it."""

from typing import Any, NamedTuple

import mvlib
from mvlib.errors import MvlibError
from mvlib.models.base import Model
from mvlib.models.registry import BY_COMMAND, KINDS, Kind
from mvlib.results.folder import FORMAT_VERSION, LATEST, check_format, read_manifest
from mvlib.sources.patterns import hint_at_neighbours
from mvlib.storage import Location
from mvlib.utils.packing import Packed, pack

MODEL = "model"  # the folder in a result
STAGE_DATA = "data"  # the table in a saved Spark stage, whose rows are pieces of the file


class Saved(NamedTuple):
    model: Any
    attributes: dict[str, Any]  # those of the estimator that saved it, if one did


def serialise(model: Model, attributes: dict[str, Any] | None = None) -> bytes:
    """Return the bytes of a model's .npz file."""
    versions = {"format_version": FORMAT_VERSION, "mvlib_version": mvlib.__version__}
    return pack((model, attributes or {}), kind=model.kind.name, **versions)


def deserialise(content: bytes, source: object, result: Location | None = None) -> Saved:
    """Undo `serialise`, in any released format. `result` is the folder that held the file."""
    packed = Packed(content, source)
    if not packed.header:
        from mvlib.models.format1 import migrate  # it imports every kind of model

        return Saved(*migrate(packed, result))
    check_format(packed.header, source)
    KINDS[packed.header["kind"]].model_class()
    return Saved(*packed.unpack())


def model_file(folder: Location, kind: Kind) -> Location:
    """Return the model's file within the folder MODEL of a result."""
    return folder / f"{kind.name}.npz"


def find_model(path: Any) -> Location:
    """Return the file, or the Spark stage's table, that holds the model at `path`.

    That may be a file, a result, a saved Spark stage, or OUTPUT/STAGE for `mvlib run`'s latest.
    """
    place = Location.of(path)
    if place.is_file():
        return place
    if (place / "metadata").is_folder():
        if not (place / STAGE_DATA).is_folder():
            raise MvlibError(f"{place} is no fitted stage. A Pipeline has those under stages/.")
        return place / STAGE_DATA
    if (place / LATEST).is_file():
        place = _in_latest_run(place, None)
    elif not place.is_folder():
        if not (place.parent / LATEST).is_file():
            raise MvlibError(f"There is no model at {place}. {hint_at_neighbours(place)}")
        place = _in_latest_run(place.parent, place.base_name)
    if (command := read_manifest(place)["command"]) not in BY_COMMAND:
        raise MvlibError(
            f"{place} is the result of `mvlib {command}`, which saves no model. "
            f"Give the --out folder of one of {', '.join(BY_COMMAND)}."
        )
    return model_file(place / MODEL, BY_COMMAND[command])


def read_model(file: Location) -> Saved:
    """Read what `find_model` found."""
    if file.is_folder():
        rows = sorted(file.read_table().to_pylist(), key=lambda row: row.get("start", 0))
        return deserialise(b"".join(row.get("content", b"") for row in rows), file)
    result = file.parent.parent if file.parent.base_name == MODEL else None
    return deserialise(file.read_bytes(), file, result)


def check_kind(model: Model, kind: Kind, source: object) -> None:
    if model.kind != kind:
        found = model.kind.estimator
        raise MvlibError(f"{source} holds another kind of model: {found}, not {kind.estimator}.")


def _in_latest_run(output: Location, stage: str | None) -> Location:
    """Return a stage's latest result. The stage need not be named if only one has a model."""
    check_format(latest := (output / LATEST).read_json(), output)
    results = {name: output / folder for name, folder in latest["stages"].items()}
    results = {name: result for name, result in results.items() if (result / MODEL).is_folder()}
    if stage in results or (not stage and len(results) == 1):
        return results[stage or min(results)]
    choices = ", ".join(str(output / name) for name in results) or "none"
    raise MvlibError(f"{output} is the output of `mvlib run`. Its models are: {choices}.")
