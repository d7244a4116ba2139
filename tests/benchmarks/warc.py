"""HTML in WARC to `pages`, beside a bare FastWARC and Resiliparse loop on the same cores.

python -m tests.benchmarks.warc HTML_DIR [--copies 4] [--engine spark]
"""

import argparse
import gzip
import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding

from mvlib.engine.capacity import available_cores
from tests.benchmarks.processes import run_python
from tests.sources.crawls import request, response

FILES_PER_CORE = 4


def write_crawl(pages: list[Path], folder: Path) -> None:
    """As Common Crawl does: a request before each response, and a gzip member for each."""
    n_files = FILES_PER_CORE * available_cores()
    for number in range(n_files):
        with open(folder / f"{number}.warc.gz", "wb") as file:
            for index in range(number, len(pages), n_files):
                url = f"https://example.org/{index}"
                for record in request(url), response(url, pages[index].read_bytes()):
                    file.write(gzip.compress(record, 6))


def bare_loop(path: Path) -> int:
    n_characters = 0
    with open(path, "rb") as file:
        for record in ArchiveIterator(file, WarcRecordType.response):
            body = record.reader.read()
            html = bytes_to_str(body, detect_encoding(body))
            n_characters += len(extract_plain_text(html, main_content=True))
    return n_characters


def time_bare_loop(crawl: Path) -> float:
    started = time.perf_counter()
    with ProcessPoolExecutor(available_cores()) as pool:
        sum(pool.map(bare_loop, crawl.iterdir()))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--bare", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.bare:
        print(time_bare_loop(given.folder))
        return
    pages = sorted(given.folder.rglob("*.html")) * given.copies
    megabytes = sum(page.stat().st_size for page in pages) / 1e6
    print(
        f"{len(pages):,} pages, {megabytes:,.0f} MB of HTML, {available_cores()} cores", flush=True
    )

    with tempfile.TemporaryDirectory() as crawl, tempfile.TemporaryDirectory() as scratch:
        write_crawl(pages, Path(crawl))
        _, bare_memory, bare = run_python("-m", __spec__.name, crawl, "--bare")
        out = Path(scratch, "out")
        command = "ingest", crawl, "--engine", given.engine, "--out", out
        whole, memory, _ = run_python("-m", "mvlib", *command)
        metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["pages"] == len(pages)

    rows = {
        "bare loop": (float(bare), bare_memory),
        "mvlib, read and write": (metrics["seconds"]["read"] + metrics["seconds"]["write"], memory),
        "mvlib, whole process": (whole, memory),
    }
    for name, (seconds, peak) in rows.items():
        speed = f"{megabytes / seconds:5.0f} MB/s {float(bare) / seconds:5.0%}"
        print(f"{name:<22}{seconds:6.1f} s {speed} {peak:5.1f} GB")


if __name__ == "__main__":
    main()
