"""Models as .npz files."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from mvlib.packing import pack, unpack
from mvlib.runs.result import ResultFolder
from mvlib.storage import Location

MODEL = "model"  # the folder in a result


def write_model(file: Location, model: Any) -> None:
    file.write_bytes(pack(model))


def read_model(file: Location, classes: Iterable[type]) -> Any:
    return unpack(file.read_bytes(), classes, str(file))


class ModelFile(NamedTuple):
    """Where a command keeps its model in a result."""

    name: str
    classes: tuple[type, ...]  # all that the model and the checkpoints of its fit are made of

    def write(self, result: ResultFolder, model: Any) -> None:
        write_model(result.place(MODEL) / self.name, model)

    def read(self, result: Location) -> Any:
        return read_model(result / MODEL / self.name, self.classes)
