import csv
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import Clusterer
from mvlib.engine import ThreadEngine, keys
from mvlib.engine.spark import SparkEngine
from mvlib.experiments import comparison
from mvlib.models.clusters import ClusterModel
from mvlib.preprocess.corpus import Corpus
from mvlib.settings.cluster import ClusterModelSettings
from tests.blocks import pages_from_table
from tests.clustering.planted import planted_pages


@pytest.fixture
def pages():
    blank = pd.DataFrame([{"id": "blank", "text": "", "tags": None, "label": None}])
    return pd.concat([planted_pages(on_topic=0.25), blank], ignore_index=True)


@pytest.fixture
def corpus(pages, tmp_path):
    pages.assign(name=pages.id.str.upper()).to_parquet(tmp_path / "pages.parquet")
    return tmp_path / "pages.parquet"


def test_cluster_writes_every_page_and_agrees_with_the_estimator(mvlib, corpus, pages):
    result = mvlib("cluster", corpus, "-k", 4, "--keep", "name")
    assignments = result.table("assignments").set_index("id").loc[pages.id]
    assert np.array_equal(assignments.cluster, Clusterer(4).fit_predict(pages))
    assert assignments.loc["blank", ["cluster", "status"]].tolist() == [
        -1,
        "no usable words or tags",
    ]
    assert assignments.input_name.tolist() == pages.id.str.upper().tolist()
    assert sorted(result.table("embeddings").id) == sorted(pages.id)
    assert (
        result.table("clusters")["size"].tolist() == np.bincount(assignments.cluster[:-1]).tolist()
    )
    assert result.metrics["nmi"] == pytest.approx(nmi(pages.label[:-1], assignments.cluster[:-1]))
    assert result.metrics["seconds"]["fit"] > 0
    assert result.table("clusters").name[0] in (result.folder / "report.html").read_text()


@pytest.mark.parametrize("method", ["kcca", "words"])
def test_apply_repeats_the_fit_on_its_own_pages(mvlib, corpus, method):
    fitted = mvlib("cluster", corpus, "-k", 4, "--method", method)
    applied = mvlib("apply", fitted.folder, corpus)
    for table in ("assignments", "embeddings"):
        pd.testing.assert_frame_equal(applied.table(table), fitted.table(table))


def test_apply_reads_the_text_that_the_fit_read_and_lets_a_side_view_be_absent(mvlib, tmp_path):
    pages = planted_pages(tagged=0).rename(columns={"text": "answer_1"}).assign(text="survey form")
    pages.to_parquet(tmp_path / "new.parquet")
    pages.assign(anchors=pages.answer_1).to_parquet(tmp_path / "old.parquet")
    options = "--text-column", "answer_1", "--views", "anchors", "-k", 4
    fitted = mvlib("cluster", tmp_path / "old.parquet", *options)
    applied = mvlib("apply", fitted.folder, tmp_path / "new.parquet")
    assert applied.table("assignments").cluster.equals(fitted.table("assignments").cluster)


def test_apply_refuses_a_damaged_model(mvlib, refusal, corpus):
    folder = mvlib("cluster", corpus, "-k", 4).folder
    file = folder / "model" / "clusters.npz"
    file.write_bytes(file.read_bytes()[:1000])
    assert "clusters.npz is damaged" in refusal("apply", folder, corpus)


def test_without_tags_or_k_it_says_so_and_offers_other_choices(mvlib, pages, tmp_path):
    pages.drop(columns="tags").to_json(tmp_path / "pages.jsonl", orient="records", lines=True)
    summary = mvlib("cluster", tmp_path / "pages.jsonl").summary
    assert "Warning" not in summary
    assert re.search(r"Tagged +0%", summary)
    for phrase in ("chosen from the data", "coarser choice", "finer choice"):
        assert phrase in summary


def test_an_export_has_the_users_rows_and_their_cluster_names(mvlib, pages, tmp_path):
    pages[["text", "id"]].assign(name="mine").to_csv(tmp_path / "in.csv", index=False)
    options = "-k", 4, "--keep", "name", "--export", tmp_path / "out.csv"
    result = mvlib("cluster", tmp_path / "in.csv", *options)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    names = result.table("assignments").set_index("id").name.fillna("")
    assert [(row["id"], row["name (mvlib)"]) for row in rows] == [
        (id, names[id]) for id in pages.id
    ]


@pytest.mark.spark
@pytest.mark.parametrize("partitions", [1, 7])
def test_partitions_and_row_order_do_not_change_the_clusters(spark, pages, partitions, monkeypatch):
    monkeypatch.setattr(keys, "SMALL_BLOCK_BYTES", 80)

    def fit(engine, table):
        pages = pages_from_table(table)
        blocks = pages.shards.collect(lambda block: block)
        assert len(blocks) == 32
        shards = engine.distribute([blocks]).regroup(enumerate, pa.concat_tables, len(blocks))
        settings = ClusterModelSettings(k=4, n_landmarks=50)
        found = ClusterModel.fit(Corpus(replace(pages, shards=shards)), settings)
        return found.model, np.concatenate(found.placed.collect(lambda p: p[1].group)).tolist()

    expected, expected_clusters = fit(ThreadEngine(), pages)
    shuffled = pages.sample(frac=1, random_state=partitions)
    model, clusters = fit(SparkEngine(spark.sparkContext, partitions), shuffled)
    assert_allclose(model.partition.centres, expected.partition.centres, atol=1e-6)
    assert (model.groups["name"], clusters) == (expected.groups["name"], expected_clusters)


def test_compare_scores_every_method_and_draws_the_papers_figures(mvlib, corpus, monkeypatch):
    monkeypatch.setattr(comparison, "SIZES", (50, 100, 1000))
    monkeypatch.setattr(comparison, "SHARES", (0.2, 1.0))
    result = mvlib("compare", corpus, "--repeats", 2, "--max-pages", 300)
    methods, shares = result.table("methods").set_index("method"), result.table("shares")
    assert result.metrics["pages"] == 300
    assert methods.nmi["default"] > 0.9 > methods.nmi["tags"]  # half of the pages have no tags
    assert set(result.table("sizes").pages) == {50, 100}
    alignments = shares[shares.method == "default"].alignment.tolist()
    assert alignments[0] < alignments[1] == pytest.approx(1)
    assert (result.folder / "report.html").read_text().count("<img") == 4


def test_compare_needs_labels(refusal, pages, tmp_path):
    pages.drop(columns="label").to_parquet(tmp_path / "pages.parquet")
    assert "at least 2 labels" in refusal("compare", tmp_path / "pages.parquet")


def test_a_result_records_its_settings_and_inputs(mvlib, corpus):
    manifest = json.loads(
        (mvlib("cluster", corpus, "--seed", 3).folder / "manifest.json").read_text()
    )
    assert (manifest["command"], manifest["settings"]["seed"]) == ("cluster", 3)
    assert [entry["path"] for entry in manifest["inputs"]] == [str(corpus)]


def test_new_pages_may_lack_the_column_of_tags_that_the_fit_named(mvlib, refusal, pages, tmp_path):
    pages.rename(columns={"tags": "kw"}).to_parquet(old := tmp_path / "old.parquet")
    pages[["id", "text"]].to_parquet(new := tmp_path / "new.parquet")
    model = mvlib("cluster", old, "-k", 4, "--tags-column", "kw")
    assert mvlib("apply", model.folder, old).table("assignments").equals(model.table("assignments"))
    assert mvlib("apply", model.folder, new).metrics["pages"] == len(pages)
    assert "no column named 'kw'" in refusal("apply", model.folder, new, "--tags-column", "kw")


def test_tags_to_drop_are_spelt_as_any_tag_is(mvlib, corpus):
    clusters = mvlib("cluster", corpus, "-k", 4, "--drop-tags", "#Tag0a").table("clusters")
    shown = {tag for tags in clusters.tags for tag in tags}
    assert ("tag0a" in shown, "tag0b" in shown) == (False, True)
