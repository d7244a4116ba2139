"""The shipping of the driver's own mvlib to the executors, and a check of what they can import."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any

from pyspark import SparkContext

import mvlib
from mvlib.errors import MvlibError

ARCHIVE = "mvlib-code.zip"
# These import what any job needs. A reader of a rarer format may need more.
NEEDED_ON_EXECUTORS = "mvlib.engine.tasks", "mvlib.sources.reader", "mvlib.utils.matrices", "mvlib"


def write_archive(path: str | os.PathLike[str]) -> None:
    """Zip this mvlib, whether it was imported from a folder or from another zip."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in _files(resources.files(mvlib), "mvlib"):
            archive.writestr(zipfile.ZipInfo(name), content)


def ship_code(context: SparkContext) -> None:
    """Make executors run the driver's code, whichever version they have installed, or none."""
    if not any(file.endswith(f"/{ARCHIVE}") for file in context.listFiles):
        # Spark serves the file for as long as it runs, and then removes this folder.
        path = os.path.join(tempfile.mkdtemp(dir=context._temp_dir), ARCHIVE)
        write_archive(path)
        context.addPyFile(path)


def check_imports(context: SparkContext, n_tasks: int) -> None:
    names, version = NEEDED_ON_EXECUTORS, mvlib.__version__

    # A nested function travels whole, and so runs where mvlib cannot be imported.
    def find_fault(_: Any) -> str | None:
        import importlib
        import socket
        import sys

        python = f"{sys.executable} on {socket.gethostname()}"
        try:
            found = [importlib.import_module(name) for name in names][-1].__version__
        except ImportError as error:
            return f"The executors' Python, {python}, lacks what mvlib {version} needs: {error}."
        return None if found == version else f"{python} runs mvlib {found}, not {version}."

    faults = context.parallelize(range(n_tasks), n_tasks).map(find_fault).collect()
    if fault := next(filter(None, faults), None):
        raise MvlibError(
            f"{fault} Install mvlib {version} there, or point PYSPARK_PYTHON at a Python with it."
        )


def _files(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    yield f"{prefix}/", b""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_file():
            yield f"{prefix}/{entry.name}", entry.read_bytes()
        elif entry.name != "__pycache__":
            yield from _files(entry, f"{prefix}/{entry.name}")
