"""A real Spark cluster on loopback: a master and workers, from PySpark's own launcher.

Its Python has mvlib's dependencies but not mvlib, and none of its processes can write to HOME.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

from tests.cluster.ports import free_port, wait_for_port

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
HOST = "127.0.0.1"
# Root ignores file modes unless it gives up this power.
OBEY_MODES = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
INHERITED = ("PATH", "JAVA_HOME", "LANG", "LD_LIBRARY_PATH", "TMPDIR", "AWS_")


@dataclass
class Cluster:
    url: str
    folder: Path
    environment: dict[str, str]
    workers: list[psutil.Process]

    def submit(self, *arguments, conf=None, environment=None, **options):
        """Start spark-submit with conf/spark.properties, once every worker has an executor."""
        conf = {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.ui.enabled": "false",
            "spark.executor.cores": 1,
            "spark.cores.max": len(self.workers),
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
        } | (conf or {})
        command = [SPARK_HOME / "bin" / "spark-submit", "--master", self.url]
        command += ["--properties-file", ROOT / "conf" / "spark.properties"]
        command += [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
        environment = self.environment | (environment or {})
        return _start([*command, *arguments], env=environment, cwd=self.folder, **options)

    def run(self, *arguments, **options):
        """Submit, wait for success, and return what the driver printed."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with ended(self.submit(*arguments, **streams, **options)) as driver:
            output = driver.communicate(timeout=1200)[0]
        assert driver.returncode == 0, output
        return output


@contextmanager
def standalone_cluster(folder, n_workers=2, memory="8g"):
    (folder / "home").mkdir(mode=0o555)
    port = free_port()
    environment = {key: value for key, value in os.environ.items() if key.startswith(INHERITED)}
    environment |= {
        "HOME": str(folder / "home"),
        "PYSPARK_PYTHON": str(_python_without_mvlib(folder / "python")),
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_LOCAL_HOSTNAME": HOST,
        "SPARK_LOCAL_DIRS": str(folder / "scratch"),
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false",
    }
    url = f"spark://{HOST}:{port}"
    with ExitStack() as running, open(folder / "daemons.log", "w") as log:

        def daemon(name, *arguments):
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{name}"]
            command += ["--host", HOST, "--webui-port", 0, *arguments]
            process = _start(command, env=environment, cwd=folder, stdout=log, stderr=log)
            return running.enter_context(ended(process))

        wait_for_port(port, daemon("master.Master", "--port", port))
        workers = [
            daemon("worker.Worker", "-c", 1, "-m", memory, "-d", folder / f"worker-{n}", url)
            for n in range(n_workers)
        ]
        yield Cluster(url, folder, environment, [psutil.Process(w.pid) for w in workers])


@contextmanager
def ended(process):
    """On leaving, kill the process and all that it started."""
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                for member in [process, *family]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


def _start(command, **options):
    prefix = OBEY_MODES if os.geteuid() == 0 else []
    return subprocess.Popen([*prefix, *map(str, command)], **options)


def _python_without_mvlib(folder):
    venv.create(folder, symlinks=True)
    packages = folder / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "mvlib" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    return folder / "bin" / "python"
