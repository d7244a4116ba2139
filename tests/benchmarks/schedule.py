"""Scheduled runs on real pages: how stable ids are, and what kills at random moments cost.

python -m tests.benchmarks.schedule DATA_DIR
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from tests.schedule.site import Site, assert_same_tables

EVERY_STAGE = "[bigrams]\n[word_facets]\n[page_facets]\n[cluster]\n[taxonomy]\n"
N_KILLS = 20


def run(site, kill_after=None):
    """Seconds, or None if it was killed."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "mvlib", "run", site.file]
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=kill_after)
    except subprocess.TimeoutExpired:
        return None
    return time.perf_counter() - started


def two_nights(site, stages, pages, more):
    """Prints the share of pages that stay. Returns each night's tables, and the second's time."""
    site.configure(stages)
    pages.to_parquet(site.input / "first.parquet")
    run(site)
    first = site.tables()
    shutil.copytree(site.out, site.folder / "first")
    models = [stage for stage in ("page_facets", "cluster", "taxonomy") if f"[{stage}]" in stages]
    before = {stage: site.groups(stage) for stage in models}
    more.to_parquet(site.input / "more.parquet")
    seconds = run(site)
    for stage, groups in before.items():
        kept = (site.groups(stage)[groups.index] == groups).mean()
        print(f"{stage}, {groups.nunique()} groups: {kept:.1%} of the old pages keep their id")
    return first, site.tables(), seconds


def kill_often(site, first, second, seconds):
    rng, n_kills, n_finished = random.Random(0), 0, 0
    while n_kills < N_KILLS:
        shutil.rmtree(site.out)
        shutil.copytree(site.folder / "first", site.out)
        published = site.latest
        while run(site, rng.uniform(0, seconds) if n_kills < N_KILLS else None) is None:
            n_kills += 1
            assert_same_tables(site.tables(), first if site.latest == published else second)
        assert_same_tables(site.tables(), second)
        n_finished += 1
    print(f"{n_kills} kills in {n_finished} runs: every table equals the undisturbed run's")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    tagged = parser.parse_args().data / "tagged"
    pages = pd.read_parquet(tagged / "stackexchange.parquet")
    more = pd.read_parquet(tagged / "stackexchange_more.parquet")
    more = more.sample(len(pages) // 10, random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        for k in 20, 50:
            two_nights(Site(Path(scratch, str(k))), f"[cluster]\nk = {k}", pages, more)
        site = Site(Path(scratch, "all"))
        first, second, seconds = two_nights(site, EVERY_STAGE, pages, more)
        print(f"All stages, a tenth more pages: {seconds:.1f} s; unchanged: {run(site):.1f} s")
        kill_often(site, first, second, seconds)


if __name__ == "__main__":
    main()
