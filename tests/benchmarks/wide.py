"""Time and peak memory of every command and estimator, on a small and a large made-up input.

python -m tests.benchmarks.wide [ROW...] [--size small|large] [--inputs DIR] [--submit]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import get_args

from mvlib.settings.cluster import ClusterSettings
from tests.benchmarks.processes import ROOT, run_program, run_python

# Pages to read, pages to model, and words in the bigram matrix.
SIZES = {"small": (2_000, 1_000, 500), "large": (100_000, 20_000, 5_000)}
METHODS = get_args(ClusterSettings.model_fields["method"].annotation)

# In each command, the first word with a dot or slash is the input whose throughput is shown.
COMMANDS = {
    "ingest-parquet": "ingest pages.parquet",
    "ingest-jsonl": "ingest pages.jsonl",
    "ingest-jsonl-gz": "ingest pages.jsonl.gz",
    "ingest-json": "ingest pages.json",
    "ingest-csv": "ingest pages.csv",
    "ingest-lines": "ingest lines.txt --lines",
    "ingest-text": "ingest text/",
    "ingest-html": "ingest html/",
    "ingest-warc": "ingest warc/",
    "ingest-wet": "ingest wet/",
    "ingest-bookmarks": "ingest bookmarks.html",
    "ingest-repeats": "ingest repeats.parquet",
    "tag-join": "ingest --tags tags.csv -- pages.parquet",
    "bigrams": "bigrams pages.parquet --vocab-size 200000",
    "facets-words": "facets bigrams.txt -k 100",
    "facets-pages": "facets modelled.parquet -k 50",
    "facets-uci": "facets docword.pages.txt -k 50",
    **{f"cluster-{name}": f"cluster modelled.parquet -k 20 --method {name}" for name in METHODS},
    "taxonomy": "taxonomy modelled.parquet",
    "apply": "apply MODEL pages.parquet",
    **{f"tags-{job}": f"tags {job} modelled.parquet" for job in ("predict", "select", "relevance")},
    # Its dozens of fits each cost the cube of the sample, up to the number of landmarks.
    "compare": "compare modelled.parquet --max-pages 300 --repeats 2",
    "study": "study modelled.parquet --of pages -k 20 50 --factors 1 10",
}
SCHEDULE = """
output = "out"
[input]
paths = ["in"]
[bigrams]
[page_facets]
k = 50
[cluster]
k = 20
"""
# Each follows the one before, with these files in its input.
RUNS = {
    "run-first": ["modelled.parquet"],
    "run-unchanged": ["modelled.parquet"],
    "run-added": ["modelled.parquet", "added.parquet"],
}
ESTIMATORS = {
    "MPCA": ({"n_components": 100}, ["bigrams.npz"]),
    "KCCA": ({"n_components": 10}, ["X.npz", "Y.npz"]),
    "Clusterer": ({"n_clusters": 20}, ["modelled.parquet"]),
    "Taxonomy": ({}, ["modelled.parquet"]),
}
# The pyspark.ml stages, each fitted to the modelled pages and then applied to them.
STAGES = {
    "ml.MPCA": {"k": 50, "inputCol": "text"},
    "ml.KCCA": {"inputCol": "words", "viewCols": ["marks"]},
    "ml.Clusterer": {"k": 20},
}
ROWS = [*COMMANDS, *RUNS, *ESTIMATORS, *STAGES]
MVLIB = [sys.executable, "-m", "mvlib"]
SUBMIT = ["spark-submit", "--master", "local[*]", "--conf", "spark.ui.enabled=false"]


def fit_estimator(name):
    import pandas as pd
    from scipy import sparse

    import mvlib

    parameters, files = ESTIMATORS[name]
    data = [sparse.load_npz(file) if ".npz" in file else pd.read_parquet(file) for file in files]
    estimator = getattr(mvlib, name)(**parameters)
    started = time.perf_counter()
    estimator.fit(*data)
    print(f"fit {time.perf_counter() - started:.1f} s")


def fit_stage(name):
    from pyspark.ml.feature import HashingTF
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as F

    from mvlib import ml

    frame = SparkSession.builder.getOrCreate().read.parquet("modelled.parquet")
    if name == "ml.KCCA":
        frame = frame.dropna(subset=["text", "tags"]).withColumn("text", F.split("text", " "))
        frame = HashingTF(inputCol="text", outputCol="words").transform(frame)
        frame = HashingTF(inputCol="tags", outputCol="marks").transform(frame)
    started = time.perf_counter()
    model = getattr(ml, name.removeprefix("ml."))(**STAGES[name]).fit(frame)
    fitted = time.perf_counter()
    model.transform(frame).write.format("noop").mode("overwrite").save()
    print(f"fit {fitted - started:.1f} s, transform {time.perf_counter() - fitted:.1f} s")


def as_submitted(command):
    name, *arguments = command[len(MVLIB) :]
    return [*SUBMIT, ROOT / "jobs" / f"{name}.py", *arguments]


def prepare(row, inputs, scratch):
    """(the command line, its input files), once what the row starts from is in place."""
    if row in ESTIMATORS:
        return [sys.executable, "-m", __spec__.name, "--fit", row], ESTIMATORS[row][1]
    if row in STAGES:
        return [*SUBMIT, __file__, "--fit", row], ["modelled.parquet"]
    if row in RUNS:
        schedule = scratch / "run.toml"
        if row != "run-first" and not schedule.exists():
            run_program(*prepare("run-first", inputs, scratch)[0])
        schedule.write_text(SCHEDULE)
        (scratch / "in").mkdir(exist_ok=True)
        for name in set(RUNS[row]) - set(os.listdir(scratch / "in")):
            shutil.copy(inputs / name, scratch / "in")
        return [*MVLIB, "run", schedule], RUNS[row]
    model = scratch / "cluster-kcca"
    if row == "apply" and not model.exists():
        run_program(*prepare(model.name, inputs, scratch)[0], folder=inputs)
    command, *words = COMMANDS[row].split()
    arguments = [command, "--out", scratch / row, *(model if w == "MODEL" else w for w in words)]
    return [*MVLIB, *arguments], [word for word in words if {".", "/"} & set(word)][:1]


def megabytes(paths):
    files = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    return sum(file.stat().st_size for file in files) / 1e6


def time_rows(rows, size, inputs, scratch, submit):
    if not inputs.exists():
        run_python("-m", "tests.benchmarks.synthetic", inputs, *SIZES[size])
    for row in rows:
        command, files = prepare(row, inputs, scratch)
        is_fit = row in ESTIMATORS | STAGES
        if submit and not is_fit:
            command = as_submitted(command)
        before = sum(os.times()[2:4])
        seconds, memory, last_line = run_program(*command, folder=inputs)
        cpu, read = sum(os.times()[2:4]) - before, megabytes(inputs / file for file in files)
        figures = f"{seconds:8.1f}{cpu:8.1f}{read:8.1f}{read / seconds:8.1f}{memory:9.2f}"
        print(f"{row:<23}{size:<6}{figures}  {last_line if is_fit else ''}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Rows: {', '.join(ROWS)}.")
    parser.add_argument("rows", nargs="*", default=["*"], help="names, or patterns: 'ingest-*'")
    parser.add_argument("--size", choices=SIZES)
    parser.add_argument("--inputs", type=Path, help="keep the inputs here, for later runs")
    parser.add_argument("--submit", action="store_true", help="run the commands by spark-submit")
    parser.add_argument("--fit", choices=ESTIMATORS | STAGES, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.fit:
        (fit_stage if given.fit in STAGES else fit_estimator)(given.fit)
        return
    rows = [row for row in ROWS if any(fnmatch(row, pattern) for pattern in given.rows)]
    if not rows:
        parser.error(f"no such row; choose from {', '.join(ROWS)}")
    print(f"{'Whole process':<29} Seconds     CPU      MB    MB/s  Peak GB", flush=True)
    for size in [given.size] if given.size else SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            inputs = (given.inputs or Path(scratch)).resolve() / size
            time_rows(rows, size, inputs, Path(scratch), given.submit)


if __name__ == "__main__":
    main()
