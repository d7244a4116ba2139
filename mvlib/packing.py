"""Models as the bytes of an .npz file, with no pickle in it.

A model is a tree of dataclasses and containers. Its classes' and fields' names are part of
the stored format: renaming one needs a migration.
"""

import dataclasses
import io
import json
from collections.abc import Iterable
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from scipy import sparse

from mvlib.arrow import from_bytes, to_bytes
from mvlib.errors import MvlibError

STRUCTURE = "structure"


def pack(model: Any) -> bytes:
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
            case tuple():
                return [describe(item) for item in value]
            case list():
                return {"list": describe(tuple(value))}
            case dict():
                return {"dict": describe(tuple(value.items()))}
            case np.generic():
                return value.item()
        if dataclasses.is_dataclass(value):
            fields = {f.name: describe(getattr(value, f.name)) for f in dataclasses.fields(value)}
            return {type(value).__name__: fields}
        return value

    structure = json.dumps(describe(model)).encode()
    arrays[STRUCTURE] = np.frombuffer(structure, np.uint8)
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(packed: bytes, classes: Iterable[type], source: str) -> Any:
    """Undo `pack`, for what was read from `source`. Only the given classes are ever constructed."""
    try:
        arrays = dict(np.load(io.BytesIO(packed), allow_pickle=False))
        structure = json.loads(arrays[STRUCTURE].tobytes())
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise MvlibError(f"{source} is damaged, or no saved model. Copy or fit it again.") from None
    by_name = {cls.__name__: cls for cls in classes}

    def build(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(build, node))
            case {"array": name}:
                return arrays[name]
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
                if name not in by_name:
                    raise MvlibError(f"The saved model is of another kind: it holds a {name}.")
                return by_name[name](**{field: build(value) for field, value in fields.items()})
        return node

    return build(structure)
