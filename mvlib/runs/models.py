"""Models as .npz files."""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from mvlib.errors import MvlibError
from mvlib.packing import pack, unpack
from mvlib.runs.result import ResultFolder
from mvlib.storage import Location

MODEL = "model"  # the folder in a result


def write_model(file: Location, model: Any) -> None:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **pack(model))
    file.write_bytes(content.getvalue())


def read_model(file: Location, classes: Iterable[type]) -> Any:
    try:
        arrays = dict(np.load(io.BytesIO(file.read_bytes()), allow_pickle=False))
    except (BadZipFile, EOFError, ValueError):
        raise MvlibError(f"{file} is damaged, or no saved model. Copy or fit it again.") from None
    return unpack(arrays, classes)


class ModelFile(NamedTuple):
    """Where a command keeps its model in a result."""

    name: str
    classes: tuple[type, ...]  # all that the model and the checkpoints of its fit are made of

    def write(self, result: ResultFolder, model: Any) -> None:
        write_model(result.place(MODEL) / self.name, model)

    def read(self, result: Location) -> Any:
        return read_model(result / MODEL / self.name, self.classes)
