"""What release 0.1.0 stored opens, and gives the answers that it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvlib
from tests.schedule.site import Site

TABLES = {
    "word_facets": ["items", "memberships"],
    "page_facets": ["items", "memberships"],
    "supervised": ["items", "memberships"],
    "cluster": ["assignments", "embeddings"],
    "taxonomy": ["assignments", "memberships"],
}
GROUPS = {
    "word_facets": "facets",
    "page_facets": "facets",
    "cluster": "clusters",
    "taxonomy": "nodes",
}
TOLERANCE = 1e-3  # float32 sums round differently on other processors


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    return tmp_path


def assert_same_answers(found, expected):
    """Compare the columns that `expected` has, since later releases may add others."""
    found, expected = (t.sort_values("id", kind="stable") for t in (found, expected))
    assert len(expected)
    pd.testing.assert_frame_equal(
        found[expected.columns].reset_index(drop=True),
        expected.reset_index(drop=True),
        atol=TOLERANCE,
    )


@pytest.mark.parametrize("result", TABLES)
def test_a_result_places_new_pages_as_it_did(stored, mvlib, result):
    applied = mvlib("apply", stored / result, stored / "new.parquet")
    for name in TABLES[result]:
        expected = pd.read_parquet(stored / "answers" / result / name)
        assert_same_answers(applied.table(name), expected)


def test_ingested_pages_are_input(stored, mvlib):
    again = mvlib("ingest", stored / "ingest", "--keep", "year").table("pages")
    assert_same_answers(again, pd.read_parquet(stored / "ingest/pages"))


def test_counted_bigrams_are_input(stored, mvlib):
    found = mvlib("facets", stored / "bigrams", "-k", 3).table("items")
    assert set(found.id) == set(pd.read_parquet(stored / "bigrams/vocabulary").word)


def test_a_result_can_be_overwritten(stored, mvlib):
    result = mvlib("ingest", stored / "new.parquet", "--overwrite", out=stored / "cluster")
    assert len(result.table("pages")) == 15
    assert not (stored / "cluster/assignments").exists()


@pytest.mark.parametrize("name", ["Clusterer", "Taxonomy", "MPCA", "KCCA"])
def test_an_estimator_gives_its_answers(stored, name):
    estimator = getattr(mvlib, name).load(stored / f"{name}.npz")
    new = pd.read_parquet(stored / "new.parquet")
    takes_counts = name in ("MPCA", "KCCA")
    found = estimator.transform(np.stack(new.counts)) if takes_counts else estimator.predict(new)
    expected = np.load(stored / "answers/estimators.npz")[name]
    np.testing.assert_allclose(found, expected, atol=TOLERANCE)


@pytest.mark.spark
def test_a_pipeline_gives_its_answers(stored, spark):
    from pyspark.ml import PipelineModel
    from pyspark.ml.functions import vector_to_array

    model = PipelineModel.load(str(stored / "pipeline"))
    placed = model.transform(spark.read.parquet(str(stored / "new.parquet")))
    vectors = (vector_to_array(name).alias(name) for name in ("facets", "projection"))
    found = placed.select("id", "cluster", *vectors).toPandas()
    assert_same_answers(found, pd.read_parquet(stored / "answers/pipeline.parquet"))


def test_a_scheduled_output_goes_on_with_its_ids_and_names(stored, capsys):
    site = Site(stored, capsys)
    site.out = stored / "scheduled"
    before = {stage: site.groups(stage) for stage in ("page_facets", "cluster", "taxonomy")}
    first_run = json.loads(min(site.out.glob("runs/*/run.json")).read_text())
    shutil.copy(stored / "new.parquet", site.input)
    site.run()

    assert site.metrics("cluster")["changes"]["items"] == {
        "new": 15,
        "gone": 0,
        "moved": 0,
        "stayed": 150,
    }
    for stage, groups in before.items():
        assert (site.groups(stage)[groups.index] == groups).mean() > 0.9
    for stage, table in GROUPS.items():
        groups = site.table(stage, table)
        assert groups[groups.name == "Mine"].iloc[:, 0].tolist() == [1]
    assert (site.out / first_run["stages"]["cluster"] / "assignments").is_dir()
