"""HTML in WARC to `pages`, beside a bare FastWARC and Resiliparse loop on the same cores.

python -m tests.benchmarks.warc HTML_DIR [--copies 4] [--engine spark]
"""

import argparse
import gzip
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding

from mvlib.engine.threads import available_cores
from mvlib.settings.base import JobSettings
from mvlib.settings.corpus import PageSettings
from mvlib.stages.job import execute
from mvlib.storage import Location
from tests.corpus.crawls import request, response

FILES_PER_CORE = 4


def write_crawl(pages: list[bytes], copies: int, folder: Path) -> None:
    """As Common Crawl does: a request before each response, and a gzip member for each."""
    n_files = FILES_PER_CORE * available_cores()
    for number in range(n_files):
        with open(folder / f"{number}.warc.gz", "wb") as file:
            for index in range(number, copies * len(pages), n_files):
                url = f"https://example.org/{index}"
                for record in request(url), response(url, pages[index % len(pages)]):
                    file.write(gzip.compress(record, 6))


def bare_loop(path: Path) -> int:
    n_characters = 0
    with open(path, "rb") as file:
        for record in ArchiveIterator(file, WarcRecordType.response):
            body = record.reader.read()
            html = bytes_to_str(body, detect_encoding(body))
            n_characters += len(extract_plain_text(html, main_content=True))
    return n_characters


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("html_dir", type=Path)
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--engine", default="auto")
    options = parser.parse_args()
    pages = [path.read_bytes() for path in sorted(options.html_dir.rglob("*.html"))]
    megabytes = options.copies * sum(map(len, pages)) / 1e6

    with tempfile.TemporaryDirectory() as scratch:
        crawl, out = Path(scratch, "crawl"), Path(scratch, "out")
        crawl.mkdir()
        write_crawl(pages, options.copies, crawl)

        started, cpu = time.perf_counter(), cpu_seconds()
        with ProcessPoolExecutor(available_cores()) as pool:
            sum(pool.map(bare_loop, crawl.iterdir()))
        bare, bare_cpu = time.perf_counter() - started, cpu_seconds() - cpu

        cpu = cpu_seconds()
        job = JobSettings(out=str(out), engine=options.engine)
        execute("ingest", job, [PageSettings(paths=[str(crawl)])])
        ours_cpu = cpu_seconds() - cpu
        metrics = Location.of(out / "metrics.json").read_json()
    assert metrics["pages"] == options.copies * len(pages)
    ours = metrics["seconds"]["read"] + metrics["seconds"]["write"]

    print(f"{metrics['pages']:,} pages, {megabytes:,.0f} MB of HTML, {available_cores()} cores")
    print(f"bare loop     {bare:6.1f} s  {megabytes / bare:5.0f} MB/s")
    print(f"mvlib ingest  {ours:6.1f} s  {megabytes / ours:5.0f} MB/s  {bare / ours:.0%} of it")
    if options.engine != "spark":  # Spark's workers are not this process's children
        print(f"CPU seconds   {bare_cpu:.1f} and {ours_cpu:.1f}: {bare_cpu / ours_cpu:.0%}")


if __name__ == "__main__":
    main()
