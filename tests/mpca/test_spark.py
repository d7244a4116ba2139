import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from mvlib import MvlibError
from mvlib.engine import ThreadEngine
from mvlib.engine.blocks import stack_rows
from mvlib.engine.keys import group_rows, hash_integers
from mvlib.mpca import fit as fitting
from mvlib.mpca.estep import e_step
from mvlib.mpca.fit import check_capacity
from mvlib.mpca.items import Items
from mvlib.settings.facets import MpcaSettings
from tests.conftest import LOOPBACK
from tests.mpca import reference
from tests.mpca.test_commands import UNUSABLE, write_pages

pytestmark = pytest.mark.spark

N_BLOCKS = 32
LOAD_AND_TRANSFORM = """
import json, sys
from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config(map=json.loads(sys.argv[2])).getOrCreate()
rows = PipelineModel.load(sys.argv[1]).transform(spark.sql("select 'plum sail plum' as text"))
print(json.dumps(rows.first().facets.tolist()))
"""


def scatter(rows):
    return [(block, rows[members]) for block, members in group_rows(rows.keys, N_BLOCKS)]


def merge(pieces):
    rows = stack_rows(pieces)
    return rows[np.argsort(rows.keys)]


def fit_on(engine, shuffle):
    """Two mini-batches and a whole pass, from rows that arrive in any order."""
    rows = Items(hash_integers(np.arange(400)), reference.planted(400, n_topics=8)[0])
    files = np.array_split(np.random.default_rng(shuffle).permutation(400), 2)
    items = engine.distribute([rows[file] for file in files]).regroup(scatter, merge, N_BLOCKS)
    settings = MpcaSettings(max_passes=1, entropic_weight=0.1)
    return fitting.fit_mpca(items, fitting.item_stats(items), 8, settings, seed=0)


@pytest.mark.parametrize("partitions", [1, 3, 17])
def test_the_model_does_not_depend_on_partitions_row_order_or_engine(spark, partitions):
    from mvlib.engine.spark import SparkEngine

    on_threads = fit_on(ThreadEngine(), shuffle=0)
    on_spark = fit_on(SparkEngine(spark.sparkContext, partitions=partitions), shuffle=partitions)
    assert_array_equal(on_spark.model.omega, on_threads.model.omega)
    assert_array_equal(on_spark.summary.sizes, on_threads.summary.sizes)


def test_a_late_task_and_a_retried_one_change_nothing(spark, monkeypatch):
    from mvlib.engine.spark import SparkEngine

    def unreliable(block, model, batch, length_weights):
        from pyspark import TaskContext

        task = TaskContext.get()
        if task.partitionId() == 0:
            time.sleep(0.02)
        elif task.attemptNumber() == 0 and task.partitionId() == 1 and batch.start == 0:
            raise OSError("lost")
        return e_step(block, model, batch, length_weights)

    undisturbed = fit_on(ThreadEngine(), shuffle=0)
    monkeypatch.setattr(fitting, "e_step", unreliable)
    disturbed = fit_on(SparkEngine(spark.sparkContext, partitions=2), shuffle=0)
    assert_array_equal(disturbed.model.omega, undisturbed.model.omega)


def test_the_command_writes_the_same_tables_on_spark(spark, mvlib, tmp_path):
    pages = write_pages(tmp_path / "pages.jsonl", reference.themed_pages() + UNUSABLE)
    arguments = "facets", pages, "-k", 4, "--facets-per-item", 1.2, "--max-passes", 3, "--engine"
    on_threads, on_spark = mvlib(*arguments, "threads"), mvlib(*arguments, "spark")
    for name in ("memberships", "items", "facets", "components"):
        assert_frame_equal(on_spark.table(name), on_threads.table(name), check_exact=True)


def test_a_model_that_exceeds_sparks_settings_is_refused(spark):
    from mvlib.engine.spark import SparkEngine

    with pytest.raises(MvlibError, match=r"model of 400 MB.*raise --driver-memory"):
        check_capacity(SparkEngine(spark.sparkContext), n_terms=100_000, n_facets=1000)


def test_a_saved_pipeline_answers_alike_in_a_fresh_process(spark, tmp_path):
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import Tokenizer

    from mvlib.ml import MPCA

    rows = [(page["text"], page["labels"]) for page in reference.themed_pages()]
    pages = spark.createDataFrame(rows, "text string, labels array<string>")
    facets = MPCA(inputCol="words", labelsCol="labels").setMaxPasses(2)
    fitted = Pipeline(stages=[Tokenizer(inputCol="text", outputCol="words"), facets]).fit(pages)
    here = fitted.transform(spark.sql("select 'plum sail plum' as text")).first().facets.tolist()
    shares = dict(zip(fitted.stages[1].names, here, strict=True))
    assert shares == pytest.approx({"fruit": 2 / 3, "ships": 1 / 3, "music": 0}, abs=0.03)

    fitted.save(str(tmp_path / "model"))
    command = [sys.executable, "-c", LOAD_AND_TRANSFORM, tmp_path / "model", json.dumps(LOOPBACK)]
    fresh = {name: value for name, value in os.environ.items() if "GATEWAY" not in name}
    assert json.loads(subprocess.check_output(command, env=fresh).splitlines()[-1]) == here


def test_vectors_of_either_kind_give_the_planted_topics_and_nulls_are_kept(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    from mvlib.ml import MPCA, MPCAModel

    counts, topics, _ = reference.planted(n_items=50, n_topics=2, n_terms=30, length=400)
    dense = counts.toarray().astype(float)
    vectors = [Vectors.dense(row) for row in dense[:25]]
    vectors += [Vectors.sparse(30, np.flatnonzero(row), row[row > 0]) for row in dense[25:]]
    frame = spark.createDataFrame([(vector,) for vector in [*vectors, None]], ["features"])
    model = MPCA(k=2, maxPasses=6).fit(frame.repartition(3))
    assert reference.distances(model.components, topics).max() < 0.1

    path = str(tmp_path / "model")
    MPCA(k=9).save(path)
    model.write().overwrite().save(path)
    *found, for_null = [
        row.facets.toArray() for row in MPCAModel.load(path).transform(frame).collect()
    ]
    assert np.abs(found @ model.components - dense / 400).sum(axis=1).max() < 0.3
    assert_allclose(for_null, 0.5)
    assert os.listdir(tmp_path) == ["model"]


def test_copies_and_site_lines_do_not_reach_the_stage(spark):
    from mvlib.ml import MPCA

    texts = sorted({page["text"] for page in reference.themed_pages()})
    rows = [(f"https://a.example/{n}", f"login basket\n{text}") for n, text in enumerate(texts)]
    rows += [(f"copy {n}", "zebra") for n in range(5)] + [(None, None)]
    pages = spark.createDataFrame(rows, "id string, text string")
    model = MPCA(inputCol="text", k=3, maxPasses=2).fit(pages)
    assert "plum" in model.vocabulary
    assert not {"login", "basket", "zebra"} & set(model.vocabulary)
    with_counts = pages.selectExpr("*", "array(1.0) as features")
    with pytest.raises(MvlibError, match="fitted to text"):
        model.copy().setInputCol("features").transform(with_counts)
    assert model.transform(pages).where("facets is not null").count() == len(rows)
