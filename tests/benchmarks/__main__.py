"""The speed benchmarks, each beside its peers: seconds, ratios, quality and peak memory.

python -m tests.benchmarks --prose PARQUET_DIR --data DATA_DIR --html HTML_DIR
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.processes import ROOT, run_python

# The option that gives each benchmark its input.
BENCHMARKS = {"bigrams": "prose", "facets": "data", "kcca": "data", "warc": "html"}


def compile_kernels():
    """An installation compiles once, so no benchmark should pay for it."""
    with tempfile.TemporaryDirectory() as folder:
        run_python("-m", "mvlib", "demo", "--out", Path(folder, "demo"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--prose", type=Path, help="Parquet files with a text column")
    parser.add_argument("--data", type=Path, help="the data sets of docs/benchmarks.md")
    parser.add_argument("--html", type=Path, help="HTML files")
    parser.add_argument("--run", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    given = parser.parse_args()
    inputs = {name: getattr(given, BENCHMARKS[name]) for name in given.run}
    for name, folder in inputs.items():
        if not (folder and folder.is_dir()):
            parser.error(f"{name} needs a folder as --{BENCHMARKS[name]}; --run picks others")

    compile_kernels()
    failed = []
    for name, folder in inputs.items():
        print(f"\n== {name}", flush=True)
        started = time.perf_counter()
        command = [sys.executable, "-m", f"tests.benchmarks.{name}", folder.resolve()]
        if subprocess.run(command, cwd=ROOT).returncode:
            failed.append(name)
        print(f"({time.perf_counter() - started:.0f} s in all)", flush=True)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
