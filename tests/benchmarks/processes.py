"""Running each contender in a process of its own, so that time and memory are its alone."""

import os
import subprocess
import sys
import time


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


def run_python(*arguments):
    """(seconds, the process's peak memory in GB, its last line of output)."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6, output.splitlines()[-1]
