"""Running each contender in a process of its own, so that time and memory are its alone."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from mvlib.engine.capacity import machine_memory

ROOT = Path(__file__).parents[2]
SAMPLING_SECONDS = 0.25


def peer_session():
    """Local Spark for peers that compute in the JVM: every core, and half of the memory."""
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.memory": f"{machine_memory() >> 21}m",
        "spark.sql.shuffle.partitions": "8",
        "spark.log.level": "FATAL",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def resident_bytes(pid):
    """Of a process and all below it, such as a JVM and its workers. Zero without Linux's /proc."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return own + sum(map(resident_bytes, " ".join(lists).split()))


@contextmanager
def sampled_memory(pid):
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(SAMPLING_SECONDS):
            samples.append(resident_bytes(pid))

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    done.set()


def run_python(*arguments, folder=None):
    return run_program(sys.executable, *arguments, folder=folder)


def run_program(*command, folder=None):
    """(seconds, peak GB of the process and all that it starts, its last line of output).

    The peak is never below this process's own, so make large inputs in another.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    environment["PYTHONPATH"] = str(ROOT)
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = list(map(str, command))
    with tempfile.TemporaryFile("w+") as log:
        streams = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, **streams)
        with process, sampled_memory(process.pid) as samples:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()}{' '.join(command)} failed")
    return (
        seconds,
        max([1024 * usage.ru_maxrss, *samples]) / 1e9,
        output.rstrip().rpartition("\n")[2],
    )
