"""Dataclasses, containers, arrays and Arrow tables as the bytes of an .npz file, without pickle."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.errors import MvlibError
from mvlib.utils.arrow import from_bytes, to_bytes

Class = TypeVar("Class", bound=type)
Constructor = Callable[[str, dict[str, Any]], Any]  # from a class's name and fields

HEADER, STRUCTURE = "header", "structure"
STORED_CLASSES: dict[str, type] = {}  # unpacking constructs no others


def register(cls: Class) -> Class:
    """Allow a dataclass or named tuple in saved files. Its names become part of their format."""
    STORED_CLASSES[cls.__name__] = cls
    return cls


@dataclass_transform(frozen_default=True)
def stored(cls: Class) -> Class:
    """Make a frozen dataclass, and `register` it."""
    dataclass(frozen=True)(cls)
    return register(cls)


def pack(value: Any, **header: Any) -> bytes:
    """Serialise `value`. The `header` is plain JSON, which can be read before the rest."""
    arrays: dict[str, np.ndarray] = {}

    def describe(value: Any) -> Any:
        match value:
            case np.ndarray():
                arrays[name := str(len(arrays))] = value
                return {"array": name}
            case sparse.csr_array():
                return {"csr": describe((value.data, value.indices, value.indptr, value.shape))}
            case pa.Table():
                return {"table": describe(np.frombuffer(to_bytes(value), np.uint8))}
            case pa.Array():
                return {"column": describe(pa.table({"values": value}))}
            case _ if (name := type(value).__name__) in STORED_CLASSES:
                fields = value.__match_args__
                return {name: {field: describe(getattr(value, field)) for field in fields}}
            case tuple():
                return [describe(item) for item in value]
            case list() | set():
                return {"list": describe(tuple(value))}
            case dict():
                return {"dict": describe(tuple(value.items()))}
        return value.item() if isinstance(value, np.generic) else value

    for name, content in (HEADER, header), (STRUCTURE, describe(value)):
        arrays[name] = np.frombuffer(json.dumps(content).encode(), np.uint8)
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def construct(name: str, fields: dict[str, Any]) -> Any:
    return STORED_CLASSES[name](**fields)


class Packed:
    """A reader of the bytes from `pack`. `source` names them in errors."""

    def __init__(self, content: bytes, source: object) -> None:
        self.damaged = MvlibError(f"{source} is damaged, or no saved model. Copy or fit it again.")
        try:
            self._arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
            self._structure = json.loads(self._arrays[STRUCTURE].tobytes())
            self.header = json.loads(bytes(self._arrays.get(HEADER, b"{}")))
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise self.damaged from None

    def unpack(self, constructor: Constructor = construct) -> Any:
        """Rebuild the value. The modules of its classes must have been imported."""

        def build(node: Any) -> Any:
            match node:
                case list():
                    return tuple(map(build, node))
                case {"array": name}:
                    return self._arrays[name]
                case {"csr": parts}:
                    *contents, shape = build(parts)
                    return sparse.csr_array(tuple(contents), shape=shape)
                case {"table": content}:
                    return from_bytes(build(content))
                case {"column": table}:
                    return build(table)["values"].combine_chunks()
                case {"list": items}:
                    return list(build(items))
                case {"dict": items}:
                    return dict(build(items))
                case dict():
                    ((name, fields),) = node.items()
                    return constructor(name, {key: build(value) for key, value in fields.items()})
            return node

        try:
            return build(self._structure)
        except (KeyError, TypeError, ValueError):
            raise self.damaged from None
