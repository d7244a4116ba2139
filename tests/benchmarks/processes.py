"""Running each contender in a process of its own, so that time and memory are its alone."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def peer_session():
    """Local Spark for peers that compute in the JVM: every core, and half of the memory."""
    from pyspark.sql import SparkSession

    from mvlib.engine.launch import machine_memory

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


def run_python(*arguments, folder=None):
    """(seconds, the process's peak memory in GB, its last line of output).

    The peak is never below this process's own, so make large inputs in another.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    environment["PYTHONPATH"] = str(ROOT)
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        streams = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=environment, **streams) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()}{' '.join(command)} failed")
    return seconds, usage.ru_maxrss / 1e6, output.rstrip().rpartition("\n")[2]
