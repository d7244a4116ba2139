import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.clustering.planted import planted_pages
from tests.conftest import LOOPBACK

JOBS = Path(__file__).parent.parent / "jobs"


def run(*command, cwd):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"}
    arguments = list(map(str, command))
    return subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.mark.spark
def test_spark_submit_with_two_executors_gives_the_result_of_threads(mvlib, tmp_path):
    planted_pages(on_topic=0.25).to_parquet(tmp_path / "pages.parquet")
    submit = ["spark-submit", "--master", "local-cluster[2,1,1024]"]
    submit += [word for key, value in LOOPBACK.items() for word in ("--conf", f"{key}={value}")]
    done = run(*submit, JOBS / "cluster.py", "pages.parquet", "-k", 4, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 clusters of 400 pages" in done.stdout
    assert (done.stdout + done.stderr).count(
        " INFO "
    ) < 5  # Spark says who it is before any setting applies
    assert json.loads((tmp_path / "out" / "manifest.json").read_text())["engine"] == "spark"

    on_threads = mvlib("cluster", tmp_path / "pages.parquet", "-k", 4).table("assignments")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out" / "assignments"), on_threads, atol=1e-4
    )


@pytest.mark.spark
def test_a_fault_on_an_executor_is_one_message_without_sparks_noise(tmp_path):
    (tmp_path / "pages.jsonl").write_text('{"text": "a page"}\n' * 200_000 + "{broken\n")
    done = run("mvlib", "bigrams", "pages.jsonl", "--engine", "spark", "--out", "out", cwd=tmp_path)
    *progress, message = done.stderr.splitlines()
    assert done.returncode == 1
    assert "Counting words" in "".join(progress)
    assert all(" mvlib: " in line for line in progress)
    assert message.startswith("mvlib: error: Cannot read pages.jsonl, line 200001")
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_the_demo_finds_scipys_subpackages(mvlib):
    result = mvlib("demo")
    pages = result.table("pages")
    assert len(pages) > 1000
    assert 0.3 < pages.tags.notna().mean() < 0.8
    assert set(result.table("cluster/assignments").id) == set(pages.id)
    assert set(result.table("facets/memberships").id) == set(pages.id)
    assert "the" in set(result.table("bigrams/vocabulary").word[:3])
    assert json.loads((result.folder / "cluster" / "metrics.json").read_text())["nmi"] > 0.55


def test_the_demo_reads_the_same_pages_in_every_process():
    program = "from mvlib.commands.demo import demo_pages; print(ascii(demo_pages().to_pydict()))"
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "01"
    }
    assert len(printed) == 1


@pytest.mark.spark
def test_a_mistyped_master_is_one_message(tmp_path):
    (page := tmp_path / "a.txt").write_text("some words")
    failed = run("mvlib", "bigrams", page, "--master", "lcoal", "--out", "out", cwd=tmp_path)
    assert failed.stderr.splitlines()[-1].startswith("mvlib: error: Spark did not start.")


KILL_THE_JVM = """
import sys
from pyspark import SparkContext
from mvlib import cli
from mvlib.commands import bigrams

def die(*arguments):
    SparkContext._gateway.proc.kill()
    SparkContext._gateway.proc.wait()
    return count(*arguments)

count, bigrams.note_reading = bigrams.note_reading, die
cli.main(sys.argv[1:])
"""


@pytest.mark.spark
def test_the_death_of_the_driver_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("some words")
    arguments = "bigrams", "a.txt", "--engine", "spark", "--out", "out"
    failed = run(sys.executable, "-c", KILL_THE_JVM, *arguments, cwd=tmp_path)
    assert failed.stderr.splitlines()[-1].startswith("mvlib: error: Spark's driver has died")
