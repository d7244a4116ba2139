import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mvlib import cli
from mvlib.engine.shipping import write_archive
from mvlib.storage import Location
from tests.cluster.standalone import ROOT, standalone_cluster
from tests.cluster.trials import MODEL_BYTES
from tests.clustering.planted import planted_pages

pytestmark = [pytest.mark.spark, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]

RUN = """
output = "{bucket}/{output}"
input.paths = ["{bucket}/pages.parquet"]
bigrams.vocab_size = 100
page_facets = {{ k = 4, max_passes = 2 }}
cluster.k = 4
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def trials(cluster):
    """What `trials.py` saw, run from a read-only install that the executors do not have."""
    install = cluster.folder / "install"
    shutil.copytree(ROOT / "mvlib", install / "mvlib", ignore=shutil.ignore_patterns("__pycache__"))
    for path in [install, *install.rglob("*")]:
        path.chmod(0o555)
    cluster.run(
        ROOT / "tests" / "cluster" / "trials.py",
        cluster.folder,
        conf={"spark.driver.maxResultSize": 3 * MODEL_BYTES},
        environment={"PYTHONPATH": str(install)},
    )
    assert not list(install.rglob("__pycache__"))
    seen = json.loads((cluster.folder / "seen.json").read_text())
    return seen | dict(np.load(cluster.folder / "omegas.npz"))


def test_a_whole_run_works_from_a_zip_with_no_shared_disk(cluster, s3, s3_endpoint, tmp_path):
    bucket = Location.of(s3)
    (bucket / "pages.parquet").write_bytes(planted_pages().to_parquet())
    for name in ("cluster", "threads"):
        (tmp_path / f"{name}.toml").write_text(RUN.format(bucket=s3, output=name))
    write_archive(tmp_path / "mvlib.zip")
    cluster.run(
        *(
            "--py-files",
            tmp_path / "mvlib.zip",
            ROOT / "jobs" / "run.py",
            tmp_path / "cluster.toml",
        ),
        environment={"AWS_ENDPOINT_URL": s3_endpoint},
    )
    cli.main(["run", str(tmp_path / "threads.toml"), "--engine", "threads"])

    def published(output, stage):
        return bucket / output / (bucket / output / "latest.json").read_json()["stages"][stage]

    assert b"4 clusters of 400" in (published("cluster", "cluster") / "report.html").read_bytes()
    tables = {"bigrams": "bigrams", "page_facets": "memberships", "cluster": "assignments"}
    for stage, table in tables.items():
        results = ((published(name, stage) / table).read_table() for name in ("cluster", "threads"))
        pd.testing.assert_frame_equal(*(result.to_pandas() for result in results), atol=1e-4)
    assert not list((cluster.folder / "home").iterdir())


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        ("without mvlib", "No module named 'mvlib'. Install mvlib"),
        ("other version", ", not 99. Install mvlib 99"),
        ("unshared input", "cannot read /proc/self/cwd/input"),
        ("unshared output", "cannot read what the driver wrote to /proc/self/cwd/probed"),
    ],
)
def test_the_probe_names_what_executors_lack(trials, trial, message):
    assert message in trials[trial]


def test_the_probe_passes_shared_places_and_leaves_nothing(cluster, trials):
    assert trials["shared"] is None
    assert not list(cluster.folder.rglob("probed"))


def test_killing_an_executor_during_a_fit_changes_nothing(cluster, trials):
    assert (cluster.folder / "killed").exists()
    assert_array_equal(trials["killed"], trials["undisturbed"])


def test_200_partitions_send_the_driver_under_three_models(trials):
    assert_array_equal(trials["wide"], trials["narrow"])


def test_200_iterations_leave_disk_use_and_plan_depth_flat(trials):
    early, late = trials["long fit"]
    assert late["depth"] == early["depth"]
    assert late["bytes"] - early["bytes"] < 10 * MODEL_BYTES
