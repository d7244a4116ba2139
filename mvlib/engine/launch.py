"""The choice of an engine, and the start of Spark when it is chosen."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from mvlib.engine.capacity import available_cores, machine_memory
from mvlib.engine.shards import Engine
from mvlib.engine.threads import ThreadEngine
from mvlib.errors import MvlibError
from mvlib.utils.caches import fingerprint, private_cache

# A fit on threads holds up to ten times its unpacked input.
THREADS_SHARE_OF_MEMORY = 1 / 24
# The rest is for the Python workers, which do the arithmetic.
JVM_SHARE_OF_MEMORY = 1 / 3
MAX_HEAP_WITH_ARCHIVE = 30 * 2**30  # beyond it, pointers are wider than in Java's class archive
SCHEDULER_LOG = "org.apache.spark.scheduler.TaskSchedulerImpl"
JAVA_VERSIONS = {3: (8, 11, 17), 4: (17, 21, 25)}  # by Spark's major version


class Java(NamedTuple):
    version: int
    banner: str


@contextmanager
def start_engine(
    choice: str, master: str | None, local_bytes: int | None, verbose: bool = False
) -> Iterator[Engine]:
    """Run an engine for the `with` block.

    `local_bytes` is the input's unpacked size, or None if any of it is remote.
    """
    small = local_bytes is not None and local_bytes < THREADS_SHARE_OF_MEMORY * machine_memory()
    if choice == "threads" or (choice == "auto" and small and not (master or _is_submitted())):
        yield ThreadEngine()
        return

    from mvlib.engine.spark import SparkEngine

    with _spark_context(master, verbose) as context:
        yield SparkEngine(context)


@contextmanager
def announced_to_cluster(verbose: bool) -> Iterator[None]:
    """In cluster mode, run a context from the start, whether or not the work will need one.

    YARN fails a driver that has started none within 100 s, or that ends without one.
    """
    with ExitStack() as running:
        if _is_submitted() and _submitted_settings().get("spark.submit.deployMode") == "cluster":
            running.enter_context(_spark_context(None, verbose))
        yield


@contextmanager
def _spark_context(master: str | None, verbose: bool) -> Iterator[Any]:
    from py4j.protocol import Py4JError
    from pyspark import SparkContext
    from pyspark.errors import PySparkRuntimeError

    if running := SparkContext._active_spark_context:  # the caller's own, and theirs to stop
        yield running
        return
    try:
        context = _start_spark(master, verbose)
    except (Py4JError, PySparkRuntimeError) as error:  # neither tells the cause
        raise MvlibError(
            "Spark did not start. Check the master's address and the site's Java options, "
            "or add --verbose to see why."
        ) from error
    try:
        yield context
    finally:
        context._accumulatorServer = None  # unused, and stopping it would wait for a second
        try:
            context.stop()
        except ConnectionError as error:
            raise MvlibError(
                "Spark's driver has died, probably for lack of memory. Add --verbose to see why."
            ) from error


def check_java(spark_version: str) -> Java:
    """Refuse a missing or unsuitable Java in one line, where Spark would print a stack trace."""
    suitable = JAVA_VERSIONS.get(int(spark_version.split(".")[0]), JAVA_VERSIONS[4])
    remedy = (
        "Install Java 17 (Debian and Ubuntu: apt install openjdk-17-jre-headless; macOS: brew "
        "install openjdk@17), set JAVA_HOME if it is not on PATH, or use --engine threads."
    )
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(os.path.join(home, "bin", "java") if home else "java")
    banner = java and subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner or "")
    if not version:
        place = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise MvlibError(f"Spark needs Java, and there is none {place}. {remedy}")
    if not min(suitable) <= int(version[1]) <= max(suitable):
        raise MvlibError(f"Spark {spark_version} does not run on Java {version[1]}. {remedy}")
    return Java(int(version[1]), version.string)


def _is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _submitted_settings() -> Any:
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized()
    return SparkConf()


def _start_spark(master: str | None, verbose: bool) -> Any:
    from pyspark import SparkConf, SparkContext, __version__

    defaults = {
        "spark.app.name": "mvlib",
        "spark.ui.showConsoleProgress": "false",
        # A record is a whole block, so the usual 16 between checks could overrun the heap.
        "spark.storage.unrollMemoryCheckPeriod": "1",
    }
    if not _is_submitted():
        java = check_java(__version__)
        master = master or f"local[{available_cores()}]"
        defaults["spark.master"] = master
        if master.startswith("local"):
            defaults |= _local_defaults(java)
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            if os.environ.setdefault("PYSPARK_PYTHON", sys.executable) == sys.executable:
                defaults["spark.python.daemon.module"] = "mvlib.engine.daemon"
        _launch_jvm(SparkConf(loadDefaults=False).setAll(list(defaults.items())), verbose)

    conf = _submitted_settings()  # the site's settings override our defaults
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    jvm: Any = SparkContext._jvm
    log4j = jvm.org.apache.logging.log4j
    if verbose or conf.contains("spark.log.level") or _has_own_log_settings(log4j):
        return SparkContext(conf=conf)
    # Failures arrive as exceptions. But only the scheduler can say that a job has no executors.
    context = SparkContext(conf=conf.set("spark.log.level", "FATAL"))
    log4j.core.config.Configurator.setLevel(SCHEDULER_LOG, log4j.Level.WARN)
    return context


def _has_own_log_settings(log4j: Any) -> bool:
    source = log4j.LogManager.getContext(False).getConfiguration().getConfigurationSource()
    file = source.getLocation()
    return file is not None and not file.endswith("log4j2-defaults.properties")


def _local_defaults(java: Java) -> dict[str, str]:
    # This JVM only passes bytes on, so its optimising compiler would just take our cores.
    # The collector is left to the site: Java refuses to start if two are chosen.
    options = ["-XX:TieredStopAtLevel=1"]
    options.append("-XX:+ExitOnOutOfMemoryError")  # or a thread dies, and the job waits for ever
    heap = int(JVM_SHARE_OF_MEMORY * machine_memory())
    options += _class_archive_options(java, heap)
    return {
        "spark.driver.memory": f"{heap >> 20}m",
        "spark.driver.maxResultSize": "0",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        # Nothing crosses a network, and models and counts barely compress.
        "spark.broadcast.compress": "false",
        "spark.broadcast.checksum": "false",
        "spark.shuffle.compress": "false",
        "spark.task.maxDirectResultSize": "120m",
        "spark.driver.defaultJavaOptions": shlex.join(options),
    }


def _class_archive_options(java: Java, heap: int) -> list[str]:
    """Return JVM options to save or reuse Spark's loaded classes, which cost half of its start."""
    import pyspark

    # Ours extends Java's own archive, and the JVM would refuse to start if that were not loaded.
    has_base = java.version >= 17 and "sharing" in java.banner and heap < MAX_HEAP_WITH_ARCHIVE
    if not (has_base and (folder := private_cache("jvm"))):
        return []
    jars = pyspark.__file__, os.stat(pyspark.__file__).st_mtime, os.environ.get("SPARK_HOME")
    archive = folder / f"{fingerprint(java, jars)}.jsa"
    if archive.exists():
        return [f"-XX:SharedArchiveFile={archive}", "-XX:+VerifySharedSpaces"]
    for outdated in folder.iterdir():
        outdated.unlink(missing_ok=True)
    return [f"-XX:ArchiveClassesAtExit={archive}"]


def _launch_jvm(conf: Any, verbose: bool) -> None:
    from pyspark import SparkContext
    from pyspark.java_gateway import launch_gateway

    if SparkContext._gateway is None:
        # The JVM prints banners before any log level applies; failures still arrive as exceptions.
        streams = {} if verbose else dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        SparkContext._ensure_initialized(gateway=launch_gateway(conf, streams))
