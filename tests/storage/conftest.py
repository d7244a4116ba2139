"""An empty bucket on each kind of store, reached through a proxy that tests can make fail."""

import os
import shutil
import ssl
import uuid
from contextlib import ExitStack
from datetime import timedelta
from typing import NamedTuple

import boto3
import pytest
import trustme
from azure.storage.blob import BlobServiceClient
from pyarrow import fs

from mvlib.storage import Location, clients
from tests.storage import servers

BUCKETS = ["s3", "gcs", "azure"]


class Remote(NamedTuple):
    root: Location
    proxy: servers.Proxy


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    pauses = {"init_backoff": timedelta(milliseconds=1), "max_backoff": timedelta(milliseconds=5)}
    monkeypatch.setitem(clients.RETRIES, "backoff", pauses)


@pytest.fixture(scope="session")
def azure_endpoint():
    if not (program := shutil.which("azurite-blob")):
        pytest.skip("Azurite is not installed")
    with servers.azurite(program, dict(os.environ)) as url:
        yield url


@pytest.fixture
def connect(request, monkeypatch):
    """Return a function that makes a bucket on the named service."""

    def connect(service):
        name = f"bucket-{uuid.uuid4().hex[:8]}"
        url = request.getfixturevalue("azure_endpoint" if service == "azure" else "s3_endpoint")
        handler = servers.GoogleDialect if service == "gcs" else None
        proxy = running.enter_context(servers.Proxy(url, handler))
        if service == "azure":
            keys = {"account_name": servers.AZURE_ACCOUNT, "account_key": servers.AZURE_KEY}
            BlobServiceClient(f"{url}/{servers.AZURE_ACCOUNT}", keys).create_container(name)
            monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", servers.AZURE_KEY)
            monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", f"{proxy.url}/{servers.AZURE_ACCOUNT}")
            account = f"{servers.AZURE_ACCOUNT}.dfs.core.windows.net"
            return Remote(Location.of(f"abfss://{name}@{account}"), proxy)
        boto3.client("s3", endpoint_url=url).create_bucket(Bucket=name)
        variable = "STORAGE_EMULATOR_HOST" if service == "gcs" else "AWS_ENDPOINT_URL"
        monkeypatch.setenv(variable, proxy.url)
        return Remote(Location.of(f"{'gs' if service == 'gcs' else 's3'}://{name}"), proxy)

    with ExitStack() as running:
        yield connect


@pytest.fixture(params=BUCKETS)
def remote(request, connect):
    return connect(request.param)


@pytest.fixture
def hdfs(tmp_path_factory, monkeypatch):
    """The URI of a folder on HDFS, which is played by a local one behind Arrow's interface."""
    monkeypatch.setattr(fs, "HadoopFileSystem", lambda host, port: fs.LocalFileSystem())
    return f"hdfs://{tmp_path_factory.mktemp('hdfs')}/top"


@pytest.fixture(params=["disk", "hdfs", *BUCKETS])
def root(request, connect, tmp_path):
    """A folder on any store."""
    if request.param == "hdfs":
        return Location.of(request.getfixturevalue("hdfs"))
    on_disk = request.param == "disk"
    return (Location.of(tmp_path) if on_disk else connect(request.param).root) / "top"


@pytest.fixture
def web(s3, s3_endpoint, monkeypatch, tmp_path):
    """A web server with TLS, and a function that puts a file on it."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    bucket, client = s3.removeprefix("s3://"), boto3.client("s3", endpoint_url=s3_endpoint)

    def serve(name, content):
        client.put_object(Bucket=bucket, Key=name, Body=content, ACL="public-read")

    with servers.Proxy(s3_endpoint, tls=tls) as proxy:
        yield Remote(Location.of(f"{proxy.url}/{bucket}"), proxy), serve
