import itertools
import json
import pickle
from contextlib import suppress

import pandas as pd
import pytest

from mvlib import cli
from mvlib.errors import MvlibError
from mvlib.results.folder import ResultFolder, read_manifest, swap_in_replacement
from mvlib.sources.listing import find_files
from mvlib.storage import Location, clients, redacted
from mvlib.storage.objects import Bucket
from tests.clustering.planted import planted_pages
from tests.schedule.site import Site
from tests.sources.crawls import response
from tests.storage.servers import Forwarder

SECRET = "hush/hush+hush"


@pytest.fixture
def s3_in_full(s3, s3_endpoint, monkeypatch):
    """The bucket, with its keys and endpoint in the URI and none in the environment."""
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    bucket, host = s3.removeprefix("s3://"), s3_endpoint.removeprefix("http://")
    return f"s3a://someone:{SECRET}@{bucket}?endpoint_override={host}&scheme=http"


def test_files_are_written_listed_moved_and_deleted(root):
    (root / "old" / "a=50% café #1").write_bytes(b"first")
    (root / "old" / "a=50% café #1").write_bytes(b"second")
    (root / "old").move_to(root / "new")
    assert root.children() == ["new"]
    assert (root / "new").children() == ["a=50% café #1"]
    assert pickle.loads(pickle.dumps(root / "new" / "a=50% café #1")).read_bytes() == b"second"
    (root / "new").delete()
    assert root.children() == []


def test_a_failed_write_leaves_the_old_file_and_nothing_else(root):
    def pieces():
        yield b"half"
        assert (root / "file").read_bytes() == b"old"
        raise KeyboardInterrupt

    (root / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        (root / "file").write_pieces(pieces())
    assert (root / "file").read_bytes() == b"old"
    assert root.children() == ["file"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:123/secret@bucket/a@b", "s3://bucket/a@b"),
        ("s3a://key:p@ss@bucket/a", "s3a://bucket/a"),
        ("s3://key:se/cr+et@bucket/a@b", "s3://bucket/a@b"),
        ("see s3://k:s@one/x and s3a://k:t@two", "see s3://one/x and s3a://two"),
        ("s3://b/k?secret_key=s&scheme=http&session_token=t", "s3://b/k?scheme=http"),
        ("https://token@host/a@b?auth=t", "https://host/a@b"),
        ("abfs://box@account/k?sig=s", "abfs://box@account/k"),
        ("hdfs://user@host:8020/mail/a@b", "hdfs://user@host:8020/mail/a@b"),
        ("hdfs://host:8020/mail/a@b?", "hdfs://host:8020/mail/a@b?"),
        ("local/a:b@c?key=1", "local/a:b@c?key=1"),
    ],
)
def test_redaction_removes_credentials_and_nothing_else(text, shown):
    assert redacted(text) == shown


def test_a_child_keeps_the_options_and_only_its_uri_keeps_the_keys(s3_in_full):
    child = Location.of(s3_in_full) / "a b" / "c.txt"
    child.write_bytes(b"found")
    assert Location.of(child.uri).read_bytes() == b"found"
    assert "/a b/c.txt?endpoint_override=" in child.name
    assert "hush" not in f"{child} {child!r}"


def test_patterns_and_mistyped_names_work_beside_options(s3_in_full):
    folder = Location.of(s3_in_full) / "crawl"
    for name in ("1.txt", "2.txt", "10.txt"):
        (folder / name).write_bytes(b"text")
    assert [file.label for file in find_files([(folder / "?.txt").uri])] == ["1.txt", "2.txt"]
    for name, advice in [("10.text", r"Did you mean .*/10\.txt\?"), ("*.csv", "holds 1.txt")]:
        with pytest.raises(MvlibError, match=advice) as raised:
            find_files([(folder / name).uri])
        assert "hush" not in str(raised.value)
    with pytest.raises(OSError, match="name of the bucket"):
        find_files([folder.uri.replace("@bucket-", "@absent-")])


def test_a_bad_uri_is_refused_without_its_keys(s3_in_full):
    with pytest.raises(MvlibError, match="Cannot reach s3a://bucket-") as raised:
        Location.of(f"{s3_in_full}&colour=blue")
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("engine", "service"),
    [
        *(("threads", service) for service in ("s3_in_full", "gcs", "azure", "hdfs")),
        pytest.param("spark", "s3", marks=pytest.mark.spark),
    ],
    indirect=["engine"],
)
def test_commands_read_and_write_an_object_store(
    engine, service, connect, request, mvlib, tmp_path, capsys
):
    def run(*arguments):
        typed = [word.uri if isinstance(word, Location) else word for word in arguments]
        cli.main([*typed, "--engine", engine.name])

    is_fixture = service in ("s3_in_full", "hdfs")
    bucket = Location.of(request.getfixturevalue(service)) if is_fixture else connect(service).root
    pages = planted_pages()
    pages.to_parquet(tmp_path / "pages.parquet")
    (bucket / "pages.parquet").write_bytes((tmp_path / "pages.parquet").read_bytes())
    crawl = (response(f"http://example.org/{n}", f"<p>{pages.text[n]}</p>") for n in range(8))
    (bucket / "crawl" / "one.warc").write_bytes(b"".join(crawl))

    run("ingest", bucket / "crawl", "--out", bucket / "new")
    fit = ["cluster", bucket / "pages.parquet", "--out", bucket / "model"]
    run(*fit, "-k", "2")
    run(*fit, "-k", "3", "--overwrite")
    run(*fit, "-k", "4", "--overwrite", "--export", bucket / "rows.csv")
    run("apply", bucket / "model", bucket / "new", "--out", bucket / "applied")

    assert "hush" not in "".join(capsys.readouterr())
    assert b"hush" not in (bucket / "model" / "report.html").read_bytes()
    assert "hush" not in json.dumps((bucket / "model" / "manifest.json").read_json()["inputs"])
    assert not [name for name, _ in (bucket / "model").walk() if name.startswith(".")]
    assert (bucket / "rows.csv").read_bytes().count(b"\n") == 1 + len(pages)
    on_disk = mvlib("cluster", tmp_path / "pages.parquet", "-k", 4).table("assignments")
    fitted = (bucket / "model" / "assignments").read_table().to_pandas()
    pd.testing.assert_frame_equal(fitted, on_disk)
    applied = (bucket / "applied" / "assignments").read_table().to_pandas().sort_values("id")
    assert list(applied.cluster) == list(fitted.set_index("id").cluster[pages.id[:8]])


def test_counts_are_read_with_the_keys_in_their_uri(s3_in_full, tmp_path):
    planted_pages(40).to_parquet(pages := tmp_path / "pages.parquet")
    counts, out = (Location.of(s3_in_full) / "counts").uri, tmp_path / "out"
    cli.main(["bigrams", str(pages), "--out", counts])
    cli.main(["facets", counts, "-k", "2", "--engine", "threads", "--out", str(out)])
    assert json.loads((out / "metrics.json").read_text())["facets"] == 2


def test_a_misplaced_argument_is_shown_without_its_keys(refusal):
    assert "hush" not in refusal("cluster", "a.csv", "-k", 2, f"s3://someone:{SECRET}@bucket/x")


def test_a_kill_at_any_step_of_a_replacement_leaves_one_result_whole(root, monkeypatch):
    def publish(names, text):
        result = ResultFolder(root, overwrite=True)
        for name, part in itertools.product(names, "12"):
            (result.place(name) / part).write_bytes(text)
        result.publish({"mvlib_version": "0"})

    def mortal(change):
        def method(*arguments):
            if next(steps) >= last_step:
                raise KeyboardInterrupt
            return change(*arguments)

        return method

    stride = 3 if isinstance(root.store, Bucket) else 1  # servers are slow
    for last_step in itertools.count(0, stride):
        root.delete()
        publish("ab", b"old")
        steps = itertools.count()
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for name in "write_bytes", "delete", "move_to":
                patch.setattr(Location, name, mortal(getattr(Location, name)))
            publish("bc", b"new")
        swap_in_replacement(root)
        names = read_manifest(root)["contents"]
        texts = {(root / name / part).read_bytes() for name in names for part in "12"}
        assert (names, texts) in ((["a", "b"], {b"old"}), (["b", "c"], {b"new"}))
        if next(steps) <= last_step:
            break
    assert root.children() == ["b", "c", "manifest.json"]


@pytest.mark.parametrize("prefix", ["file:", "file://", "file://localhost", "FILE://"])
def test_a_file_uri_names_the_local_place(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("one page")
    cli.main(["ingest", f"{prefix}{tmp_path}/a.txt", "--out", f"{prefix}{tmp_path}/new%20one"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "new one"]


@pytest.mark.parametrize(
    ("out", "advice"),
    [
        ("dbfs:/x", "write it as /dbfs/x"),
        ("dbfs:/Volumes/a/b", "write it as /Volumes/a/b"),
        ("s3:/bucket/x", "Start it with s3://NAME/"),
        ("wasbs://box@account/x", "knows no wasbs: places"),
        ("C:/Users/x", "knows no c: places"),
        ("file://tmp/x", "three slashes"),
    ],
)
def test_a_place_that_cannot_be_reached_does_not_become_a_local_folder(
    out, advice, refusal, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("one page")
    assert advice in refusal("ingest", "a.txt", out=out)
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]


@pytest.mark.parametrize("uri", ["hdfs:///data/x", "hdfs:/data/x"])
def test_hdfs_without_a_host_is_the_clusters_default(uri, monkeypatch):
    monkeypatch.setattr("pyarrow.fs.HadoopFileSystem", lambda host, port: host)
    place = Location.of(uri)
    assert (place.store.filesystem, place.path) == ("default", "/data/x")


def test_the_uris_server_and_keys_outrank_the_environments(connect, monkeypatch):
    def ask(handler, path, headers, body, ask=Forwarder.ask):
        sent.append(str(headers))
        return ask(handler, path, headers, body)

    (bucket, named), (_, other), sent = connect("s3"), connect("s3"), []
    monkeypatch.setattr(Forwarder, "ask", ask)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", other.url)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hush")
    uri = f"{bucket}/a?endpoint_override={named.url}".replace("s3://", "s3://someone:secret@")
    Location.of(uri).write_bytes(b"")
    assert (len(named.requests), other.requests) == (1, [])
    assert "Credential=someone/" in sent[0]
    assert "hush" not in sent[0]


def test_googles_federated_credentials_are_exchanged_for_a_token(connect, tmp_path, monkeypatch):
    token = b'{"access_token": "granted", "expires_in": 3600}'
    monkeypatch.setattr(Forwarder, "ask", lambda *request: (200, [], token))
    (tmp_path / "identity").write_text("someone")
    account = {
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": connect("s3").proxy.url,
        "credential_source": {"file": str(tmp_path / "identity")},
    }
    (tmp_path / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "testing")
    assert clients._google_credentials()["credential_provider"]()["token"] == "granted"


def test_doubled_slashes_and_dots_in_a_uri_are_as_on_a_disk(remote):
    Location.of(f"{remote.root}/./in//a").write_bytes(b"found")
    assert (remote.root / "in/a").read_bytes() == b"found"


def test_an_empty_blob_with_files_below_it_is_a_folder(remote):
    (remote.root / "in").write_bytes(b"")
    (remote.root / "in/a.txt").write_bytes(b"text")
    for folder, label in (remote.root / "in", "a.txt"), (remote.root, "in/a.txt"):
        assert [file.label for file in find_files([folder.uri])] == [label]


@pytest.mark.parametrize("address", ["/refs%2Fconvert/a%20b.txt", "/web/http://a/b.txt?download"])
def test_a_web_address_is_asked_for_as_it_was_typed(web, mvlib, monkeypatch, address):
    monkeypatch.setattr(Forwarder, "ask", lambda *request: (200, [], b"one page"))
    (_, proxy), _ = web
    result = mvlib("ingest", proxy.url.replace("//", "//hush@") + address, "--engine", "threads")
    assert result.table("pages").text.tolist() == ["one page"]
    assert set(proxy.requests) == {("GET", address)}
    assert not any("hush" in file.read_text() for file in result.folder.glob("*.json"))


def test_scheduled_runs_work_on_hdfs(hdfs, tmp_path, capsys):
    site, root = Site(tmp_path, capsys), Location.of(hdfs)
    site.file.write_text(
        f'output = "{hdfs}/out"\nkeep_runs = 1\ninput.paths = ["{hdfs}/in"]\ncluster.k = 4'
    )
    for night in 1, 2:
        (root / f"in/{night}.parquet").write_bytes(planted_pages(100, seed=night).to_parquet())
        assert f"4 clusters of {100 * night} pages" in site.run("--engine", "threads")
    assert [run[:6] for run in (root / "out/runs").children()] == ["000002"]
