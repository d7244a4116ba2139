"""The pyspark.ml stages of clustering and of kernel CCA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import HashingTF
from pyspark.ml.linalg import Vectors
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score as nmi

import mvlib
from mvlib import MvlibError, ml
from mvlib.clustering.positions import Points
from mvlib.engine.blocks import sample_rows
from mvlib.engine.frames import keys_of, shard_frame
from tests.clustering.planted import planted_pages
from tests.kcca import reference

pytestmark = pytest.mark.spark


def test_a_saved_pipeline_gives_the_estimators_clusters(spark, tmp_path):
    pages = planted_pages(on_topic=0.25)
    frame = spark.createDataFrame(pages, "id string, body string, tags array<string>, label string")
    Pipeline(stages=[ml.Clusterer(k=4, textCol="body")]).fit(frame).save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))

    expected = mvlib.Clusterer(4).fit(pages)
    assert loaded.transform(frame).toPandas().cluster.tolist() == expected.labels_.tolist()
    assert np.array_equal(
        loaded.stages[0].model.partition.centres, expected.model_.partition.centres
    )
    assert loaded.stages[0].clusters.name.tolist() == expected.clusters_.name.tolist()
    untagged = loaded.transform(frame.select("body")).toPandas()
    assert untagged.cluster.tolist() == expected.predict(pages[["text"]]).tolist()


def test_a_vector_column_can_be_the_main_view(spark):
    rng = np.random.default_rng(0)
    vectors = np.eye(5)[np.arange(200) % 2] + rng.normal(0, 0.05, (200, 5))
    rows = [("some words", None if n == 0 else Vectors.dense(v)) for n, v in enumerate(vectors)]
    frame = spark.createDataFrame(rows, ["text", "embedding"])
    clustered = ml.Clusterer(k=2, vectors="embedding").fit(frame).transform(frame)
    assert clustered.columns == ["text", "embedding", "cluster"]
    blank, *clusters = (row.cluster for row in clustered.collect())
    assert (blank, nmi(clusters, np.arange(1, 200) % 2)) == (-1, 1)


def test_new_pages_may_lack_a_side_view(spark):
    pages = planted_pages(80)[["id", "text"]]
    frame = spark.createDataFrame(pages)
    model = ml.Clusterer(k=4, views=["anchors"]).fit(frame.withColumn("anchors", frame.text))
    assert nmi(model.transform(frame).toPandas().cluster, np.arange(80) % 4) == 1


def test_columns_may_have_any_name(spark):
    pages = planted_pages(80, on_topic=0.15)[["id", "text", "label"]]
    pages["label"] = ["apples", "boats", "cellos", "drums"] * 20
    expected, plain = (mvlib.Clusterer(4, views=v).fit_predict(pages) for v in (["label"], []))
    assert nmi(expected, plain) < 1
    frame = spark.createDataFrame(pages).withColumnRenamed("text", "a.b c")
    model = ml.Clusterer(k=4, views=["label"], textCol="a.b c").fit(frame)
    assert model.transform(frame).toPandas().cluster.tolist() == expected.tolist()


def test_a_named_column_that_is_absent_is_refused(spark):
    frame = spark.createDataFrame([("red fox",)], ["text"])
    with pytest.raises(MvlibError, match="no column named 'keywords'"):
        ml.Clusterer(tagsCol="keywords").fit(frame)


def test_the_kcca_stage_equals_linear_cca_on_the_rows_with_both_views(spark, tmp_path):
    X, Y = reference.two_views(120, seed=0)
    known = np.arange(120) % 3 > 0
    rows = [
        (Vectors.dense(x), y.tolist() if k else None) for x, y, k in zip(X, Y, known, strict=True)
    ]
    frame = spark.createDataFrame(rows, ["features", "other"])
    settings = {"nComponents": 3, "kernel": "linear", "regularization": 0, "completion": "none"}
    ml.KCCA(viewCols=["other"], **settings).fit(frame).save(str(tmp_path / "model"))
    model = ml.KCCAModel.load(str(tmp_path / "model"))

    expected = reference.linear_correlations(X[known], Y[known])
    assert_allclose(model.correlations, expected)
    projections = np.array([row.projection for row in model.transform(frame).collect()])
    assert_allclose(reference.linear_correlations(projections[known, :1], Y[known]), expected[:1])


def test_the_kcca_stage_takes_the_sparse_vectors_of_sparks_own_stages(spark):
    pages = planted_pages(on_topic=0.8).assign(text=lambda pages: pages.text.str.split())
    pages = pages.assign(tags=[tags or [] for tags in pages.tags])[["text", "tags", "label"]]
    frame = spark.createDataFrame(pages, "text array<string>, tags array<string>, label string")
    stages = [
        HashingTF(inputCol="text", outputCol="features"),
        HashingTF(inputCol="tags", outputCol="marks"),
        ml.KCCA(viewCols=["marks"], nComponents=3, nLandmarks=100),
    ]
    rows = Pipeline(stages=stages).fit(frame).transform(frame).toPandas()
    groups = KMeans(4, n_init=5, random_state=0).fit_predict(np.stack(rows.projection))
    assert nmi(groups, rows.label) == 1


def test_copies_of_a_row_are_sampled_one_by_one(spark):
    frame = spark.createDataFrame([("a",), ("b",)] * 500, ["text"])
    blocks = shard_frame(frame, {"text": frame.text})
    rows = blocks.map(lambda block: Points(keys_of(block), block["text"].to_numpy()))
    assert 30 < (sample_rows(rows, 1000, 100, 0, "test").points == "a").sum() < 70


def test_a_bad_seed_is_refused_by_name(spark):
    with pytest.raises(MvlibError, match="seed should be greater"):
        ml.Clusterer(seed=-1).fit(spark.createDataFrame([("a",)], ["text"]))
