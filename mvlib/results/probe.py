"""A check that finds in seconds what would otherwise fail a cluster job after hours."""

import os
import socket
from collections.abc import Sequence

from mvlib.engine import Engine
from mvlib.errors import MvlibError
from mvlib.storage import Location

MAX_INPUTS_TRIED = 3
MAX_TASKS = 16
SHARED_PLACE = (
    "Use a place that all machines share, such as an s3:// or hdfs:// URI, and give the executors "
    "its credentials."
)


def check_from_executors(engine: Engine, out: Location, inputs: Sequence[Location]) -> None:
    """Check that executors run this mvlib, can read the inputs, and share `out` with the driver."""
    if engine.is_local:
        return
    n_tasks = min(engine.cores, MAX_TASKS)
    engine.check_executors(n_tasks)
    is_new = not out.is_folder()
    scratch = out / f".probe-{os.urandom(6).hex()}"
    tried = inputs[:: max(1, -(-len(inputs) // MAX_INPUTS_TRIED))]
    # A file that the driver cannot see either is for the reader to report, or to skip.
    tried = [file for file in tried if file.is_file()]
    names = [str(task) for task in range(n_tasks)]
    try:
        (scratch / "driver").write_bytes(b"probe")
        faults = engine.distribute(names).collect(_try_storage, out, scratch, tried)
        if fault := next(filter(None, faults), None):
            raise MvlibError(f"{fault} {SHARED_PLACE}")
        if not set(names) <= set(scratch.children()):
            raise MvlibError(f"The driver cannot see what executors write to {out}. {SHARED_PLACE}")
    finally:
        scratch.delete()
        if is_new and not out.children():
            out.delete()


def _try_storage(
    name: str, out: Location, scratch: Location, inputs: Sequence[Location]
) -> str | None:
    """Return the first failure's message, or None. Raising it would make Spark try again."""
    attempt = ""
    try:
        for file in inputs:
            attempt = f"read {file}"
            with file.open() as stream:
                stream.read(1)
        attempt = f"read what the driver wrote to {out}"
        (scratch / "driver").read_bytes()
        attempt = f"write to {out}"
        (scratch / name).write_bytes(b"probe")
    except OSError as error:
        return f"The executor on {socket.gethostname()} cannot {attempt}: {str(error).rstrip('.')}."
    return None
