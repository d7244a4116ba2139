import json
import os
import sys
import uuid

import boto3
import pyarrow.parquet as pq
import pytest

from mvlib import cli
from mvlib.engine import ThreadEngine
from tests.storage import servers

LOOPBACK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}

# Set before any JVM starts, so that executors inherit them. No test may use a real account.
for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@pytest.fixture(scope="session")
def s3_endpoint():
    with servers.moto() as url:
        yield url


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """A new, empty bucket, as `s3://name`. The environment names the endpoint."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    bucket = f"bucket-{uuid.uuid4().hex[:8]}"
    boto3.client("s3", endpoint_url=s3_endpoint).create_bucket(Bucket=bucket)
    return f"s3://{bucket}"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One local session for all tests. It retries a failed task once, as a cluster would."""
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = LOOPBACK | {
        "spark.local.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.log.level": "FATAL",
        "spark.ui.showConsoleProgress": "false",
    }
    session = SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["threads", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    if request.param == "threads":
        return ThreadEngine()
    from mvlib.engine.spark import SparkEngine

    return SparkEngine(request.getfixturevalue("spark").sparkContext)


class Result:
    """A command's output folder, read as a user would."""

    def __init__(self, folder, summary):
        self.folder = folder
        self.summary = summary
        self.metrics = json.loads((folder / "metrics.json").read_text())

    def table(self, name):
        return pq.read_table(self.folder / name).to_pandas()


@pytest.fixture
def mvlib(tmp_path_factory, capsys):
    """Run a command in this process. `--out` is a fresh folder unless `out` is given."""

    def run(*arguments, out=None):
        out = out or tmp_path_factory.mktemp("out")
        capsys.readouterr()
        cli.main([*map(str, arguments), "--out", str(out)])
        return Result(out, capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(mvlib, capsys):
    """Run a command that must fail, and return its one-line message."""

    def run(*arguments, out=None):
        with pytest.raises(SystemExit) as stopped:
            mvlib(*arguments, out=out)
        assert stopped.value.code
        errors = capsys.readouterr().err
        assert "Traceback" not in errors
        return errors.split("mvlib: error: ")[1]

    return run
