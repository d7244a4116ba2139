import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pyspark
import pytest

from mvlib import cli
from mvlib.engine import launch
from mvlib.engine.launch import check_java, start_engine
from mvlib.errors import MvlibError


def install_java(home, version):
    java = home / "bin" / "java"
    java.parent.mkdir()
    java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    java.chmod(0o755)


def test_missing_java_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MvlibError, match=r"none on PATH\. Install Java 17"):
        check_java("4.3.0")


@pytest.mark.parametrize(
    ("spark", "java", "named"), [("4.3.0", "1.8.0_392", 8), ("3.5.6", "21.0.2", 21)]
)
def test_unsuitable_java_is_named_beside_spark(tmp_path, monkeypatch, spark, java, named):
    install_java(tmp_path, java)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(MvlibError, match=f"Spark {spark} does not run on Java {named}. Install"):
        check_java(spark)


def test_small_local_input_needs_no_jvm():
    with start_engine("auto", None, local_bytes=10**6) as engine:
        assert engine.name == "threads"


@pytest.mark.spark
@pytest.mark.parametrize(("master", "size"), [("local", 1), (None, 10**13), (None, None)])
def test_a_master_or_large_or_remote_input_takes_spark(spark, master, size):
    with start_engine("auto", master, size) as engine:
        assert engine.name == "spark"


def test_the_first_jvm_saves_its_classes_for_later_ones_of_that_java(tmp_path, monkeypatch):
    def options(banner, version=17, heap=2**30):
        return launch._class_archive_options(launch.Java(version, banner), heap)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (saving,) = options("17.0.1, sharing")
    archive = Path(saving.removeprefix("-XX:ArchiveClassesAtExit="))
    archive.touch()
    assert f"-XX:SharedArchiveFile={archive}" in options("17.0.1, sharing")
    assert options("17.0.1") == options("sharing", 11) == options("sharing", heap=2**36) == []
    assert options("17.0.2, sharing") != [saving]
    assert not archive.exists()


def run_alone(command, **variables):
    """Run a command apart from this process's JVM, on loopback, and return what it printed."""
    environment = {name: value for name, value in os.environ.items() if "SPARK" not in name}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.spark
def test_a_sites_own_collector_and_fractions_of_cores_are_accepted(tmp_path):
    (tmp_path / "a.txt").write_text("two words")
    is_old = pyspark.__version__.startswith("3.")
    (tmp_path / "spark-defaults.conf").write_text(
        f"spark.driver.defaultJavaOptions -XX:+UseG1GC\nspark.task.cpus {1 if is_old else 0.5}"
    )
    command = [sys.executable, "-m", "mvlib", "bigrams", tmp_path / "a.txt", "--engine", "spark"]
    summary = run_alone([*command, "--out", tmp_path / "out"], SPARK_CONF_DIR=str(tmp_path))
    assert "two words" in summary


@pytest.mark.spark
def test_a_driver_in_cluster_mode_has_a_context_before_it_lists_its_input(tmp_path):
    """YARN is played by a local master, and by the setting that it gives a driver."""
    (tmp_path / "a.txt").write_text("two words")
    (tmp_path / "run.toml").write_text('output = "out"\ninput.paths = ["a.txt"]')
    cli.main(["run", str(tmp_path / "run.toml")])
    (tmp_path / "driver.py").write_text(
        textwrap.dedent("""
        import sys
        from pyspark import SparkContext
        from mvlib import cli
        from mvlib.schedule import run

        def find_files(*arguments, find=run.find_files):
            print("context:", bool(SparkContext._active_spark_context))
            return find(*arguments)

        run.find_files = find_files
        SparkContext._ensure_initialized()
        SparkContext._jvm.System.setProperty("spark.submit.deployMode", "cluster")
        cli.main(["run", sys.argv[1]])
        """)
    )
    submit = [Path(pyspark.__file__).parent / "bin/spark-submit", "--master", "local[1]"]
    output = run_alone(
        [
            *submit,
            "--conf",
            "spark.ui.enabled=false",
            tmp_path / "driver.py",
            tmp_path / "run.toml",
        ],
        SPARK_HOME=str(Path(pyspark.__file__).parent),
    )
    assert "context: True" in output
    assert "Nothing has changed" in output
