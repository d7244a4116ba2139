"""Time and peak memory by phase as the corpus grows, on a standalone cluster with a 2 GB driver.

    python -m tests.benchmarks.scale TAGGED_PARQUET... --work FOLDER

Each page is drawn from the sentences of real pages that share a label, with one such page's tags.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.cluster.standalone import ROOT, ended, standalone_cluster

COMMANDS = {"cluster": ["-k", 20], "facets": ["--of", "pages", "-k", 50]}
SENTENCES_PER_PAGE = 6
PAGES_PER_FILE = 50_000
WARM_UP_PAGES = 30_000
SECONDS_PER_SAMPLE = 0.5
PLACES = ("driver Python", "driver JVM", "executor JVM", "executor Python")
# The command line's own main, except that it notes when each phase starts and ends.
DRIVER = """
import contextlib, sys
from mvlib import cli
from mvlib.commands.job import Job

unmarked, marks = Job.phase, open(sys.argv[1], "a", buffering=1)

@contextlib.contextmanager
def marked(job, name, description):
    print(name, file=marks)
    with unmarked(job, name, description):
        yield

Job.phase = marked
cli.main(sys.argv[2:])
"""


class Run(NamedTuple):
    seconds: dict[str, float]  # by phase
    peaks: dict[str, np.ndarray]  # by phase, the GB in each of PLACES

    @property
    def driver_peak(self):
        return max(peak[:2].sum() for peak in self.peaks.values())


def write_pages(sources, folder, n_pages):
    real = pa.concat_tables(
        (pq.read_table(file, columns=["text", "tags", "label"]) for file in sources),
        promote_options="permissive",
    )
    real = real.filter(pc.is_valid(real["text"])).sort_by("label").combine_chunks()
    by_page = pc.split_pattern_regex(real["text"].chunk(0), r"[.?!]\s+")
    sentences, first_sentence = by_page.flatten(), by_page.offsets.to_numpy()
    labels = real["label"].chunk(0).dictionary_encode("encode").indices.to_numpy()
    starts, ends = (first_sentence[labels.searchsorted(labels, side)] for side in ("left", "right"))
    folder.mkdir(parents=True)
    for first in range(0, n_pages, PAGES_PER_FILE):
        rng, size = np.random.default_rng(first), min(PAGES_PER_FILE, n_pages - first)
        like = rng.integers(len(real), size=size)
        drawn = rng.integers(starts[like], ends[like], (SENTENCES_PER_PAGE, size))
        pages = {
            "id": [f"page-{number}" for number in range(first, first + size)],
            "text": pc.binary_join_element_wise(*map(sentences.take, drawn), ". "),
            "tags": real["tags"].take(pa.array(like, mask=rng.random(size) < 0.5)),
            "label": real["label"].take(like),
        }
        pq.write_table(pa.table(pages), folder / f"{first:09}.parquet", row_group_size=10_000)


def resident_gb(jvm):
    """(the JVM's, that of the Python processes below it)."""
    return jvm.memory_info().rss / 1e9, sum(p.memory_info().rss for p in jvm.children(True)) / 1e9


def measure(cluster, command, pages, n_executors, work):
    marks, out = cluster.folder / "phases", cluster.folder / "out"
    marks.write_text("start\n")
    (cluster.folder / "driver.py").write_text(DRIVER)
    arguments = [marks, command, pages, *COMMANDS[command], "--out", out, "--overwrite"]
    peaks = defaultdict(lambda: np.zeros(len(PLACES)))
    cache = str(work / "cache")  # as a writable home would be, so that only the warm-up compiles
    with open(work / "driver.log", "w") as log:
        driver = cluster.submit(
            *("--driver-memory", "2g", "driver.py", *arguments),
            conf={"spark.cores.max": n_executors, "spark.executorEnv.XDG_CACHE_HOME": cache},
            environment={"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": cache},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    with ended(driver):
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                executors = [resident_gb(jvm) for w in cluster.workers for jvm in w.children()]
                largest = np.max([(0, 0), *executors], axis=0)
                now = [*reversed(resident_gb(psutil.Process(driver.pid))), *largest]
                phase = marks.read_text().split()[-1]
                peaks[phase] = np.maximum(peaks[phase], now)
            time.sleep(SECONDS_PER_SAMPLE)
    if driver.returncode:
        raise SystemExit(f"{command} failed. See {work / 'driver.log'}.")
    return Run(json.loads((out / "metrics.json").read_text())["seconds"], peaks)


def show(title, run):
    print(f"\n{title}\n{'phase':<10}{'seconds':>8}", *(f"{place + ' GB':>19}" for place in PLACES))
    for phase, seconds in run.seconds.items():
        print(f"{phase:<10}{seconds:8.1f}", *(f"{peak:19.2f}" for peak in run.peaks[phase]))
    print(f"{'all':<10}{sum(run.seconds.values()):8.1f}", flush=True)


def ratios(slow, fast):
    by_phase = [f"{name} {slow.seconds[name] / fast.seconds[name]:.2f}x" for name in fast.seconds]
    whole = sum(slow.seconds.values()) / sum(fast.seconds.values())
    return f"{whole:.2f}x the time ({', '.join(by_phase)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="Parquet files with text, tags and label")
    parser.add_argument("--work", type=Path, required=True, help="keeps the pages between runs")
    parser.add_argument("--pages", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--alone", type=int, default=200_000, help="pages for one executor, or 0")
    options = parser.parse_args()
    work = options.work.resolve()
    plan = [(n_pages, 2) for n_pages in options.pages] + [(options.alone, 1)] * bool(options.alone)
    for n_pages in {WARM_UP_PAGES, *(n_pages for n_pages, _ in plan)}:
        if not (work / str(n_pages)).exists():
            shutil.rmtree(work / "draft", ignore_errors=True)
            write_pages(options.sources, work / "draft", n_pages)
            (work / "draft").rename(work / str(n_pages))

    with tempfile.TemporaryDirectory(dir=work) as folder, standalone_cluster(Path(folder)) as spark:
        # Executors inherit this. Otherwise a lone one would borrow the other's core for its JVM.
        for worker, core in zip(spark.workers, psutil.Process().cpu_affinity(), strict=False):
            for thread in worker.threads():
                os.sched_setaffinity(thread.id, [core])
        for command in options.commands:
            measure(spark, command, work / str(WARM_UP_PAGES), 2, work)
            runs = {}
            for n_pages, n_executors in plan:
                run = measure(spark, command, work / str(n_pages), n_executors, work)
                runs[n_pages, n_executors] = run
                show(f"{command}, {n_pages:,} pages, executors: {n_executors}", run)
            small, large = runs[min(options.pages), 2], runs[max(options.pages), 2]
            print(
                f"\n{max(options.pages) / min(options.pages):g}x the pages: {ratios(large, small)}",
                f"and {large.driver_peak / small.driver_peak:.2f}x the driver's memory",
            )
            if options.alone in options.pages:
                print(f"One executor: {ratios(runs[options.alone, 1], runs[options.alone, 2])}")


if __name__ == "__main__":
    main()
