"""What release 0.1.0 stored opens, and gives the answers that it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvlib as library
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
    estimator = getattr(library, name).load(stored / f"{name}.npz")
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


@pytest.fixture
def variants(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1-variants.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["views", "vectors", "laplacian", "kpca", "kcca-kpca", "words"])
def test_every_method_and_view_places_pages_as_it_did_and_saves_anew(variants, mvlib, name):
    library.load(variants / name).save(variants / "again.npz")
    for model in name, "again.npz":
        applied = mvlib("apply", variants / model, variants / "new.parquet")
        for table in TABLES["cluster"]:
            expected = pd.read_parquet(variants / "answers" / name / table)
            assert_same_answers(applied.table(table), expected)


def test_estimators_keep_their_parameters_and_attributes(variants):
    mpca, kcca, clusterer = (
        library.load(variants / f"{n}.npz") for n in ("MPCA", "KCCA", "Clusterer")
    )
    new, expected = (
        pd.read_parquet(variants / "new.parquet"),
        np.load(variants / "answers/estimators.npz"),
    )
    counts = pd.DataFrame(np.stack(new.counts), columns=mpca.feature_names_in_)
    views = [np.stack(new.other_view), np.stack(new.counts)[:, :3]]
    found = {
        "proportions": mpca.transform(counts),
        "projections": np.hstack(kcca.transform(counts, views)),
        "positions": clusterer.transform(new),
        "labels": clusterer.labels_,
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], atol=TOLERANCE)
    assert (mpca.classes_.tolist(), mpca.facets_per_item) == ([0, 10, 20], None)
    assert mpca.trace_[-1].number == mpca.n_iter_
    assert clusterer.clusters_["size"].tolist() == [20, 20, 20]


@pytest.mark.parametrize("result", ["page_facets", "cluster", "taxonomy"])
@pytest.mark.parametrize("has_groups", [True, False])
def test_a_result_loads_in_python_even_without_its_table_of_groups(stored, result, has_groups):
    groups = pd.read_parquet(stored / result / GROUPS[result])
    if not has_groups:
        shutil.rmtree(stored / result / GROUPS[result])
    estimator, new = library.load(stored / result), pd.read_parquet(stored / "new.parquet")
    (table,) = {"items", "assignments"}.intersection(TABLES[result])
    expected = pd.read_parquet(stored / "answers" / result / table).set_index("id")
    assert estimator.predict(new).tolist() == expected[groups.columns[0]][new.id].tolist()
    found = getattr(estimator, f"{GROUPS[result]}_")
    assert found.name.tolist() == groups.name.tolist()
    assert found["size"].equals(groups["size"]) == has_groups
    assert groups.name[0] in estimator._repr_html_()


@pytest.mark.parametrize(
    "saved", ["Clusterer.npz", "Taxonomy.npz", "pipeline/stages/0*", "pipeline/stages/1*"]
)
def test_what_python_and_spark_saved_can_be_applied(stored, mvlib, saved):
    (path,) = stored.glob(saved)
    result, new = (
        mvlib("apply", path, stored / "new.parquet"),
        pd.read_parquet(stored / "new.parquet"),
    )
    if saved.endswith(".npz"):
        expected = np.load(stored / "answers/estimators.npz")[path.stem]
    else:
        answers = pd.read_parquet(stored / "answers/pipeline.parquet").set_index("id").loc[new.id]
        expected = (
            answers.cluster if "Cluster" in path.name else np.stack(answers.facets).argmax(axis=1)
        )
    table = result.table("items" if "MPCA" in path.name else "assignments").set_index("id")
    assert table.filter(["facet", "cluster", "node"]).squeeze()[new.id].tolist() == list(expected)
