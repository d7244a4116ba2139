"""Store what a released mvlib writes for made-up pages, with the answers that it gives.

    git archive 9b4c682 | tar -x -C /tmp/release
    PYTHONPATH=/tmp/release python tests/released/write_archive.py tests/released/format1.zip

The script uses documented names only. An archive is never written again once it is committed.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.ml import Pipeline
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession

from mvlib import KCCA, MPCA, Clusterer, Taxonomy, cli, ml

SUBJECTS = {
    "garden": "soil compost seedling mulch tomato hedge lawn orchard shovel weed",
    "space": "orbit comet galaxy rocket crater nebula planet telescope eclipse meteor",
    "baking": "dough yeast flour oven crust batter pastry loaf whisk icing",
}
COMMON = "people morning question little often table window number"
WORDS = " ".join([*SUBJECTS.values(), COMMON]).split()
COMMANDS = {
    "ingest": "ingest in --keep year",
    "bigrams": "bigrams in",
    "word_facets": "facets bigrams -k 3",
    "page_facets": "facets in -k 3",
    "supervised": "facets in --supervised",
    "cluster": "cluster in -k 3 --n-landmarks 30",
    "taxonomy": "taxonomy in -k 3 --leaves 6",
}
NIGHTLY = """\
output = "scheduled"
names = "names.toml"
[input]
paths = ["in"]
[bigrams]
[word_facets]
k = 3
[page_facets]
k = 3
[cluster]
k = 3
n_landmarks = 30
[taxonomy]
k = 3
leaves = 6
"""
NAMED_STAGES = "word_facets", "page_facets", "cluster", "taxonomy"


def made_up_pages(n_pages, seed):
    rng, rows = np.random.default_rng(seed), []
    for number in range(n_pages):
        label = list(SUBJECTS)[number % len(SUBJECTS)]
        own = SUBJECTS[label].split()
        words = [*rng.choice(own, 12), *rng.choice(COMMON.split(), 4)]
        rows.append(
            {
                "id": f"https://site{number % 2}.example/{seed}/{number}",
                "text": " ".join(words),
                "tags": [label, own[number % 2]] if number % 4 else None,
                "label": label,
                "year": 2000 + number % 20,
                "counts": [float(words.count(word)) for word in WORDS],
                "other_view": (np.eye(3)[number % 3] + rng.normal(0, 0.1, 3)).tolist(),
            }
        )
    return pd.DataFrame(rows)


def write_results():
    for name, command in COMMANDS.items():
        cli.main([*command.split(), "--out", name])
        if Path(name, "model").exists():
            cli.main(["apply", name, "new.parquet", "--out", f"answers/{name}"])


def write_scheduled_output():
    """Two nights, between which the user names a group of each model."""
    Path("nightly.toml").write_text(NIGHTLY)
    Path("names.toml").write_text("")
    cli.main(["run", "nightly.toml"])
    Path("names.toml").write_text("".join(f'[{stage}]\n1 = "Mine"\n' for stage in NAMED_STAGES))
    made_up_pages(30, seed=2).to_parquet("in/second.parquet")
    cli.main(["run", "nightly.toml"])


def write_estimators(pages, new):
    counts, other_view = np.stack(pages.counts), np.stack(pages.other_view)
    estimators = {
        "Clusterer": Clusterer(n_clusters=3, n_landmarks=30, random_state=0).fit(pages),
        "Taxonomy": Taxonomy(n_top=3, leaves=6, random_state=0).fit(pages),
        "MPCA": MPCA(n_components=3, random_state=0).fit(counts),
        "KCCA": KCCA(n_components=2, n_landmarks=30, random_state=0).fit(counts, other_view),
    }
    for name, estimator in estimators.items():
        estimator.save(f"{name}.npz")
    np.savez(
        "answers/estimators.npz",
        Clusterer=estimators["Clusterer"].predict(new),
        Taxonomy=estimators["Taxonomy"].predict(new),
        MPCA=estimators["MPCA"].transform(np.stack(new.counts)),
        KCCA=estimators["KCCA"].transform(np.stack(new.counts)),
    )


def write_pipeline():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()
    stages = [
        ml.Clusterer(k=3, textCol="text", tagsCol="tags", idCol="id", nLandmarks=30),
        ml.MPCA(inputCol="text", k=3),
        ml.KCCA(inputCol="counts", viewCols=["other_view"], nComponents=2, nLandmarks=30),
    ]
    model = Pipeline(stages=stages).fit(spark.read.parquet("in"))
    model.save("pipeline")
    vectors = (vector_to_array(name).alias(name) for name in ("facets", "projection"))
    answers = model.transform(spark.read.parquet("new.parquet")).select("id", "cluster", *vectors)
    answers.toPandas().to_parquet("answers/pipeline.parquet")
    spark.stop()


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkdir("in")
        pages, new = made_up_pages(120, seed=0), made_up_pages(15, seed=1)
        pages.to_parquet("in/first.parquet")
        new.to_parquet("new.parquet")
        write_results()
        write_scheduled_output()
        write_estimators(pages, new)
        write_pipeline()
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)
