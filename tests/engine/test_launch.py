from pathlib import Path

import pytest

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
