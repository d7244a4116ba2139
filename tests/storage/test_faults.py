"""Servers that throttle, connections that drop, and disks that fill or lack an operation."""

import errno
import gzip
import itertools
import os
import random
import resource
import signal

import boto3
import pytest

from mvlib import cli
from mvlib.storage import Location, StoreError, disk
from tests.clustering.planted import planted_pages
from tests.schedule.site import Site
from tests.sources.crawls import response
from tests.storage.servers import BUSY, CUT, DROPPED, FAULTS, UNANSWERED, Forwarder


def lines(n_pages, seed=0):
    return planted_pages(n_pages, seed=seed).to_json(orient="records", lines=True).encode()


def at_random(faults, share=0.25):
    draw = random.Random(0)
    return lambda method, path: draw.choice(faults) if draw.random() < share else None


@pytest.fixture
def nightly(remote, tmp_path, capsys):
    """A scheduled run with its input and output in the bucket, and a generous skip_bad."""
    site, root = Site(tmp_path, capsys), remote.root
    site.file.write_text(
        f'output = "{root / "out"}"\nkeep_runs = 2\nengine = "threads"\n'
        f'[input]\npaths = ["{root / "in"}"]\nskip_bad = 100\n'
    )
    return site


def published(root):
    latest = (root / "out/latest.json").read_json()
    return latest["run"], len((root / "out" / latest["stages"]["ingest"] / "pages").read_table())


def test_runs_are_numbered_pruned_and_whole_though_a_quarter_of_requests_fail(remote, nightly):
    remote.proxy.fault = at_random(FAULTS)
    for night in 1, 2, 3:
        (remote.root / f"in/{night}.jsonl").write_bytes(lines(50, seed=night))
        nightly.run()
        run, n_pages = published(remote.root)
        assert (run[:11], n_pages) == (f"runs/00000{night}", 50 * night)
    assert nightly.run().startswith("Nothing has changed")
    assert [run[:6] for run in (remote.root / "out/runs").children()] == ["000002", "000003"]


@pytest.mark.parametrize("fault", [BUSY, DROPPED, CUT])
def test_a_file_that_the_server_never_sends_is_not_skipped_as_damaged(remote, nightly, fault):
    for seed in range(4):
        (remote.root / f"in/{seed}.jsonl").write_bytes(lines(50, seed))
    remote.proxy.fault = lambda *request: fault if is_last_file(*request) else None
    assert "in/3.jsonl" in nightly.refusal(status=1)
    assert not (remote.root / "out/latest.json").exists()
    remote.proxy.fault = lambda method, path: None
    nightly.run()
    assert published(remote.root)[1] == 200


def is_last_file(method, path):
    return method == "GET" and path.replace("%2E", ".").endswith("3.jsonl")


def test_a_large_file_goes_up_and_comes_down_in_few_requests_and_survives_faults(remote):
    content, file = random.Random(0).randbytes(20 * 2**20), remote.root / "large"
    remote.proxy.fault = at_random([BUSY, DROPPED])
    file.write_pieces(content[start : start + 2**20] for start in range(0, len(content), 2**20))
    faults = itertools.cycle([BUSY, CUT, UNANSWERED, None, None])
    remote.proxy.fault = lambda method, path: next(faults)
    assert file.read_bytes() == content


def test_a_large_input_is_read_in_pieces_of_megabytes(remote, mvlib):
    row = b"word " * 2000 + b"\n"
    (file := remote.root / "in.csv").write_bytes(b"text\n" + row * 3000)
    remote.proxy.requests.clear()
    assert mvlib("ingest", file, "--engine", "threads").metrics["pages"] == 3000
    assert sum(method == "GET" for method, _ in remote.proxy.requests) < 30


def test_reads_at_any_offsets_give_the_files_bytes(s3):
    draw = random.Random(0)
    (file := Location.of(s3) / "large").write_bytes(content := draw.randbytes(9 * 2**20))
    with file.open() as stream:
        for _ in range(40):
            start = draw.choice(
                [stream.tell(), max(stream.tell() - 9, 0), draw.randrange(9 * 2**20)]
            )
            size = draw.choice([0, 1, 2**18 + 1, 2**21])
            stream.seek(start)
            assert stream.read(size) == content[start : start + size]


def test_a_file_that_is_replaced_while_it_is_read_is_not_spliced(remote):
    (file := remote.root / "large").write_bytes(b"a" * 9 * 2**20)
    with file.open() as stream:
        assert stream.read(1) == b"a"
        file.write_bytes(b"b" * 9 * 2**20)
        with pytest.raises(StoreError, match="changed while"):
            stream.read()


def test_a_crawl_is_read_over_https_from_its_listing(web, mvlib):
    (site, proxy), serve = web
    for part in range(3):
        pages = (response(f"http://example.org/{part}/{n}", f"page {n}") for n in range(5))
        serve(f"crawl/{part}.warc.gz", b"".join(map(gzip.compress, pages)))
    listing = "".join(f"crawl/{part}.warc.gz\n" for part in range(3))
    serve("warc.paths.gz", gzip.compress(listing.encode()))
    proxy.fault = at_random(FAULTS)
    result = mvlib("ingest", site / "warc.paths.gz", "--crawl-prefix", site, "--engine", "threads")
    assert result.metrics["pages"] == 15


def test_a_web_address_must_name_a_file_and_takes_no_output(web, refusal, capsys):
    (site, _), serve = web
    serve("pages.jsonl", lines(8))
    assert "does not exist" in refusal("ingest", site / "other.jsonl")
    with pytest.raises(SystemExit):
        cli.main(["ingest", str(site / "pages.jsonl"), "--out", str(site / "out")])
    assert "serves only as input" in capsys.readouterr().err


def test_a_web_server_is_never_asked_to_delete_or_move_a_file(web):
    (site, proxy), serve = web
    serve("a.txt", b"text")
    for change in (site / "a.txt").delete, lambda: (site / "a.txt").move_to(site / "b.txt"):
        with pytest.raises(StoreError, match="serves only as input"):
            change()
    assert proxy.requests == []


def test_markers_of_folders_are_not_files(s3, s3_endpoint, mvlib):
    client, bucket = boto3.client("s3", endpoint_url=s3_endpoint), s3.removeprefix("s3://")
    for marker in "in/", "in/day/", "in/empty/", "in/day_$folder$", "out/", "out/pages/":
        client.put_object(Bucket=bucket, Key=marker)
    client.put_object(Bucket=bucket, Key="in/day/a.txt", Body=b"one page")
    cli.main(["ingest", f"{s3}/in/", "--out", f"{s3}/out", "--engine", "threads"])
    assert (Location.of(s3) / "out/pages").read_table()["id"].to_pylist() == ["day/a.txt"]


def test_a_failing_mount_is_not_damage(refusal, tmp_path, monkeypatch):
    def open_or_fail(store, path):
        if path.endswith("b.txt"):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return opened(store, path)

    opened = disk.Disk.open
    monkeypatch.setattr(disk.Disk, "open", open_or_fail)
    for name in "a.txt", "b.txt":
        (tmp_path / name).write_text("text")
    assert f"Cannot read {tmp_path}/b.txt" in refusal("ingest", tmp_path, "--skip-bad", 9)


def test_a_write_that_does_not_fit_names_its_file_and_leaves_the_old_result(
    mvlib, refusal, tmp_path
):
    (pages := tmp_path / "pages.jsonl").write_bytes(lines(400))
    result = mvlib("ingest", pages)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        message = refusal("ingest", pages, "--overwrite", out=result.folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert message.startswith(f"Cannot write {result.folder}/")
    assert len(result.table("pages")) == 400


def test_all_that_a_run_publishes_is_on_the_disk_before_it_is_named(tmp_path, capsys, monkeypatch):
    synced, replace = set(), os.replace

    def identity(status):
        return status.st_ino, status.st_mtime_ns

    def checked_replace(draft, target):
        if target.startswith(str(tmp_path)):  # numba also renames files, to fill its cache
            assert identity(os.stat(draft)) in synced
        if target.endswith("latest.json"):
            paths = (site.out / "runs").rglob("*")
            unsynced.extend(path for path in paths if identity(path.stat()) not in synced)
        replace(draft, target)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(identity(os.fstat(file))))
    monkeypatch.setattr(os, "replace", checked_replace)
    site, unsynced = Site(tmp_path, capsys), []
    site.configure("[bigrams]")
    site.add("a")
    site.run()
    assert len(synced) > 15
    assert unsynced == []


@pytest.mark.parametrize("status", [403, 405])
def test_a_server_that_refuses_head_is_read(web, monkeypatch, status):
    def ask(handler, *request):
        return (status, [], b"") if handler.command == "HEAD" else (200, [], b"text")

    monkeypatch.setattr(Forwarder, "ask", ask)
    assert (web[0].root / "a.txt").stat().size == 4
