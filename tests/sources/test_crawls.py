import gzip
import itertools
import struct
import subprocess
import sys
import zipfile
import zlib

import pyarrow.parquet as pq
import pytest

from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources.columns import Columns
from mvlib.sources.formats.context import Part
from mvlib.sources.listing import find_files
from mvlib.sources.read_stats import ReadStats
from mvlib.sources.reader import Reader
from mvlib.sources.streams import zstd
from tests.sources.crawls import record, request, response

ARTICLE = " ".join(["Bees dance to tell each other where the flowers are."] * 4)
PAGE = f"<title>Bees</title><nav><a href=/>Home</a></nav><main><p>{ARTICLE}</p></main>"
PACKED = gzip.compress(b"<p>hello there")


def chunked(body):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (body[:5], body[5:], b""))


def test_html_gives_title_and_main_content_or_all_text(ingest, write):
    file = write("bees.html", PAGE)
    assert ingest(file).texts == {"bees.html": f"Bees\n{ARTICLE}"}
    assert "Home" in ingest(file, "--all-text").texts["bees.html"]


def test_a_page_whose_main_content_is_missed_keeps_its_text(ingest, write):
    file = write("odd.html", f"<p>Welcome</p><footer>{ARTICLE * 3}</footer>")
    assert ARTICLE in ingest(file).texts["odd.html"]


def test_table_cells_are_separate_lines(ingest, write):
    file = write("table.html", "<table><tr><td>red wine<td>white bread</table>")
    assert ingest(file).texts["table.html"].splitlines() == ["red wine", "white bread"]


def test_every_record_of_a_crawl_is_accounted_for(ingest, write):
    records = [
        record("warcinfo", "", b"software: test", "application/warc-fields"),
        request("http://a/"),
        response("http://a/", "<p>new", date="2024-02-01T00:00:00Z"),
        response("http://a/", "<p>older and longer"),
        record("revisit", "http://a/", b"", "application/http; msgtype=response"),
        response("<http://wget/>", "<p>wget"),
        response("http://gone/", "<p>gone", status=404),
        response("http://a/logo", b"\x89PNG", content_type="image/png"),
        response("http://a/robots.txt", "Disallow: /", content_type="text/plain"),
        record("resource", "http://resource/", b"<p>resource", "text/html"),
        record("conversion", "http://wet/", b"a <b> c", "text/plain"),
    ]
    result = ingest(write("crawl.warc.gz", b"".join(map(gzip.compress, records))))
    assert result.texts == {
        "http://a/": "new",
        "http://wget/": "wget",
        "http://resource/": "resource",
        "http://wet/": "a <b> c",
    }
    assert result.metrics["records"] == len(records)
    assert list(result.metrics["set_aside"].values()) == [1] * 7


def test_bodies_are_unpacked_whatever_their_headers_claim(ingest, write):
    chunks, gzipped = "Transfer-Encoding: chunked", "Content-Encoding: gzip"
    bodies = [
        (chunked(b"<p>hello there"), chunks),
        (PACKED, gzipped),
        (zlib.compress(b"<p>hello there"), "Content-Encoding: deflate"),
        (chunked(PACKED), chunks, gzipped),
        (PACKED, chunks, gzipped),
        (chunked(b"<p>hello there"), chunks, gzipped),
        (b"<p>hello there", chunks, gzipped),
        (b"<p>hello there", "Content-Encoding: UTF-8"),
    ]
    crawl = b"".join(response(f"http://{n}/", *body) for n, body in enumerate(bodies))
    result = ingest(
        write("a.warc", crawl + response("http://bad/", PACKED[:10] + bytes(9), gzipped))
    )
    assert result.texts == {f"http://{n}/": "hello there" for n in range(len(bodies))}
    assert [row["position"] for row in result.rejected] == [len(bodies) + 1]


@pytest.mark.parametrize(
    ("body", "charset", "expected"),
    [
        ("Un café très agréable".encode("latin-1"), "utf-8", "Un café très agréable"),
        ("Un café".encode(), "iso-8859-1", "Un café"),
        ("Un café".encode(), "no-such-charset", "Un café"),
        ("Un café à 5 €".encode()[:-1], "utf-8", "Un café à 5 \ufffd"),
        ("Привет".encode("koi8-r"), "KOI8-R", "Привет"),
        ("<meta charset=euc-jp>日本語".encode("euc-jp"), "", "日本語"),
    ],
)
def test_mislabelled_encodings_keep_their_text(ingest, write, body, charset, expected):
    crawl = response("http://a/", body, content_type=f"text/html; charset={charset}")
    assert ingest(write("a.warc", crawl)).texts == {"http://a/": expected}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_crawl_cut_at_any_byte_passes_only_at_record_boundaries(write, pack):
    pieces = [pack(r) for r in (response("http://a/", "a"), request("b"), response("c", "c"))]
    whole = b"".join(pieces)
    reader = Reader(InputSettings(paths=[]), Columns())
    passed = []
    for length in range(len(whole) + 1):
        (file,) = find_files([str(write("cut.warc", whole[:length]))])
        try:
            list(reader.batches([Part(file)], ReadStats()))
            passed.append(length)
        except MvlibError:
            pass
    assert passed == list(itertools.accumulate(map(len, pieces)))


def test_many_gzip_members_are_all_read(ingest, write):
    members = (gzip.compress(response(f"http://{n}/", f"<p>{n}")) for n in range(2000))
    assert len(ingest(write("many.warc.gz", b"".join(members))).pages) == 2000


def test_one_bad_file_in_fifty_is_named_and_skipped_only_within_the_budget(ingest, refusal, write):
    files = [write(f"in/{n}.warc.gz", gzip.compress(response(n, "<p>x"))) for n in range(50)]
    folder = files[0].parent
    files[30].write_bytes(files[30].read_bytes()[:60])
    assert str(files[30]) in refusal("ingest", folder)
    result = ingest(folder, "--skip-bad", 1)
    assert len(result.pages) == 49
    assert [row["source"] for row in result.rejected] == [str(files[30])]
    files[9].write_bytes(b"junk")
    assert "--skip-bad" in refusal("ingest", folder, "--skip-bad", 1)


def test_a_crawl_reads_the_same_in_a_subprocess(write):
    (file,) = find_files([str(write("a.warc", request("a") + response("a", PAGE)))])
    results = []
    for in_subprocess in (False, True):
        reader, stats = Reader(InputSettings(paths=[]), Columns(), in_subprocess), ReadStats()
        results.append((list(reader.batches([Part(file)], stats)), stats))
    assert results[0] == results[1]


def test_a_listing_names_files_under_a_prefix(ingest, refusal, write, tmp_path):
    write("bucket/crawl/a.warc", response("http://a/", "<p>a"))
    listing = write("warc.paths.gz", gzip.compress(b"crawl/a.warc\n"))
    assert ingest(listing, "--crawl-prefix", tmp_path / "bucket").texts == {"http://a/": "a"}
    assert "--crawl-prefix" in refusal("ingest", listing)


@pytest.mark.parametrize(("name", "kind"), [("a.arc.gz", "ARC"), ("a.warc.wat.gz", "WAT")])
def test_arc_and_wat_are_refused_by_name(refusal, write, name, kind):
    assert f"{kind} file" in refusal("ingest", write(name, b""))


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced memory limit")
def test_oversized_pages_are_listed_within_a_memory_cap(write, tmp_path):
    bomb = gzip.compress(bytes(2**25)) * 128  # 4 GiB
    records = [
        response("http://bomb/", bomb, "Content-Encoding: gzip"),
        response("http://long/", "word " * 2**22),
        response("http://divs/", "<div>x" * 200_000),
        response("http://lists/", "<ul><li>x" * 200_000),
        response("http://fine/", "<p>" + "word " * 2**20),
    ]
    crawl, out = write("a.warc", b"".join(records)), tmp_path / "out"
    capped = (
        "import os, resource, mvlib.cli; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)); mvlib.cli.main()"
    )
    command = [sys.executable, "-c", capped, "ingest", crawl, "--out", out, "--engine", "threads"]
    subprocess.run(command, check=True, timeout=60, capture_output=True)
    assert pq.read_table(out / "pages")["id"].to_pylist() == ["http://fine/"]
    assert pq.read_table(out / "rejected")["position"].to_pylist() == [1, 2, 3, 4]


PAGES = [response(f"http://a/{n}", f"<p>Page number {n}</p>") for n in range(200)]
PAGE_TEXTS = {f"http://a/{n}": f"Page number {n}" for n in range(200)}


@pytest.mark.parametrize("pack", [bytes, zstd.compress])
def test_a_crawl_may_carry_its_zstd_dictionary(ingest, write, pack):
    dictionary = zstd.train_dict(PAGES, 2000)
    stored = pack(dictionary.dict_content)
    frames = [zstd.compress(page, zstd_dict=dictionary) for page in PAGES]
    content = struct.pack("<II", 0x184D2A5D, len(stored)) + stored + b"".join(frames)
    assert ingest(write("a.warc.zst", content)).texts == PAGE_TEXTS


def test_a_wacz_gives_the_pages_of_its_crawls(ingest, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.wacz", "w") as archive:
        archive.writestr("pages/pages.jsonl", '{"url": "http://a/0", "title": "Listed"}')
        archive.writestr("archive/1.warc.gz", b"".join(map(gzip.compress, PAGES[:9])))
        archive.writestr("archive/2.warc", b"".join(PAGES[9:]))
    assert ingest(tmp_path / "a.wacz").texts == PAGE_TEXTS


@pytest.mark.parametrize(
    ("served", "identified", "body", "is_page"),
    [
        ("text/html", "application/pdf", "Any bytes", False),
        ("text/html", "", "%PDF-1.7 and so on", False),
        ("application/octet-stream", "text/html", "<p>Words</p>", True),
        ("application/octet-stream", "", "<!DOCTYPE html><p>Words</p>", True),
        ("application/octet-stream", "", "Any bytes", False),
        ("text/html", "text/plain", "<p>Words</p>", True),
    ],
)
def test_the_content_decides_what_is_a_page(ingest, write, served, identified, body, is_page):
    header = f"WARC-Identified-Payload-Type: {identified}\r\n" if identified else ""
    record = response("http://b/", body, content_type=served)
    record = record.replace(b"WARC-Date", header.encode() + b"WARC-Date")
    texts = ingest(write("a.warc", PAGES[0] + record)).texts
    assert texts.get("http://b/") == ("Words" if is_page else None)


@pytest.mark.parametrize("wrapper", ["aside", "form", "aside class=sidebar><div"])
def test_an_article_is_found_wherever_the_layout_puts_it(ingest, write, wrapper):
    story = " ".join(f"Sentence {n} tells of bees and of their honey." for n in range(30))
    notice = " ".join(["We use cookies to make this site work for you."] * 4)
    page = f"<p>{notice}</p><{wrapper}><article><h1>Bees</h1><p>{story}</p></article>"
    assert story in ingest(write("a.html", page)).texts["a.html"]


@pytest.mark.parametrize("wrapper", ["div hidden", "footer", "aside"])
def test_a_short_article_is_not_displaced_by_longer_boilerplate(ingest, write, wrapper):
    story = " ".join(f"Sentence {n} tells of bees and of their honey." for n in range(5))
    notice = " ".join(["We value your privacy, and so do our partners."] * 9)
    page = f"<p>{story}</p><{wrapper}><article><h1>About</h1><p>{notice}</p></article>"
    assert ingest(write("a.html", page)).texts["a.html"] == story
