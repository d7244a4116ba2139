"""What all estimators of pages do alike: their input, their ids, and loading."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score as nmi

import mvlib as library
from mvlib import MPCA, Clusterer, MvlibError, Taxonomy
from tests.clustering.planted import planted_pages, words_of
from tests.preprocess.test_boilerplate import on_three_sites
from tests.schedule.site import Site

ESTIMATORS = [MPCA(4, facets_per_item=1), Clusterer(4), Taxonomy(4, depth=1)]


@pytest.fixture(scope="module")
def pages():
    return planted_pages(160, tagged=0)


@pytest.fixture(scope="module", params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def fitted(request, pages):
    return clone(request.param).fit(pages.text.tolist())


@pytest.mark.parametrize(
    "form",
    [list, iter, np.array, pd.Series, pa.array, lambda texts: pd.DataFrame({"Body": texts})],
)
def test_texts_in_any_usual_form_get_their_subjects(fitted, pages, form):
    assert nmi(pages.label, fitted.predict(form(pages.text.tolist()))) > 0.9


@pytest.mark.parametrize("texts", [[], [None], ["", "unheard"], pd.Series([np.nan] * 2)])
def test_texts_with_nothing_usable_have_no_group(fitted, texts):
    assert fitted.predict(texts).tolist() == [-1] * len(texts)


@pytest.mark.parametrize("texts", ["one text", [{"text": "a"}, "b"], ["a", 1]])
def test_what_is_no_list_of_texts_is_refused(fitted, texts):
    with pytest.raises(MvlibError, match="a table or a list of strings"):
        fitted.predict(texts)


def test_a_file_of_a_newer_format_is_refused(fitted, tmp_path):
    fitted.save(file := tmp_path / "model.npz")
    header = np.frombuffer(json.dumps({"format_version": 99}).encode(), np.uint8)
    np.savez(file, **dict(np.load(file)) | {"header": header})
    with pytest.raises(MvlibError, match="newer mvlib"):
        library.load(file)


@pytest.mark.parametrize("estimator", ESTIMATORS[1:])
def test_rows_that_share_a_guessed_id_are_all_pages(estimator, pages):
    shared = pages.assign(id=np.arange(len(pages)) % 7)
    model = clone(estimator).fit(pd.concat([shared, shared[:5]]))
    assert nmi(pages.label, model.labels_[:160]) == 1
    assert_array_equal(model.labels_[160:], model.labels_[:5])
    assert model.model_.groups["size"].to_pylist() == [40] * 4


def test_a_named_text_column_does_not_stop_a_list_of_texts(pages):
    model = Clusterer(4, text_column="blurb").fit(pages.rename(columns={"text": "blurb"}))
    assert_array_equal(model.predict(pages.text), model.labels_)
    assert_array_equal(model.set_params(text_column="text").predict(pages), model.labels_)


def test_one_new_row_has_its_tags_split_as_the_fits_were(mvlib, tmp_path):
    pages = planted_pages(120, tagged=1)
    pages["tags"] = [", ".join(f"my {tag}" for tag in tags) for tags in pages.tags]
    model = Clusterer(4).fit(pages)
    new = pd.DataFrame({"text": [""], "tags": ["my tag2a"]})
    assert_allclose(model.transform(new), model.transform(new.assign(tags=[["my tag2a"]])))

    model.save(tmp_path / "model.npz")
    new.to_parquet(tmp_path / "new.parquet")
    applied = mvlib("apply", tmp_path / "model.npz", tmp_path / "new.parquet")
    assert_allclose(applied.table("embeddings").vector[0], model.transform(new)[0])


def test_the_clusterer_is_a_transformer(pages):
    model = Clusterer(4).set_output(transform="pandas")
    embedded = model.fit_transform(pages[5:])
    assert embedded.index.equals(pages.index[5:])
    assert embedded.columns[0] == "clusterer0"
    assert_allclose(np.linalg.norm(embedded, axis=1), 1, rtol=1e-5)


def test_facets_of_text_have_its_words_and_take_labels(pages):
    subjects = np.arange(len(pages)) % 4 * 10
    model = MPCA(supervised=True).fit(pages.text, subjects)
    assert model.classes_.tolist() == [0, 10, 20, 30]
    assert_array_equal(model.classes_[model.transform(pages.text).argmax(axis=1)], subjects)
    for subject, facet in zip(model.classes_, model.components_, strict=True):
        assert model.vocabulary_[facet.argmax()] in words_of(subject // 10)
    assert set(MPCA(supervised=True).fit(pages).classes_) == set(pages.label)


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table, lambda c: pa.table(c).to_pandas()])
def test_facets_of_lists_of_words_are_those_of_their_text(form, pages):
    of_text = MPCA(4).fit(pages.text)
    of_lists = MPCA(4).fit(form({"text": [text.split() for text in pages.text]}))
    assert_array_equal(of_lists.components_, of_text.components_)


def test_facets_of_counts_take_text_only_if_their_columns_have_names(pages, refusal, tmp_path):
    counts = (vectorizer := CountVectorizer()).fit_transform(pages.text).toarray()
    table = pd.DataFrame(counts, columns=vectorizer.get_feature_names_out())
    model = MPCA(4).fit(table)
    assert_allclose(model.transform(pages.text), model.transform(table))

    MPCA(4).fit(counts).save(tmp_path / "model.npz")
    pages.to_parquet(tmp_path / "pages.parquet")
    assert "no names" in refusal("apply", tmp_path / "model.npz", tmp_path / "pages.parquet")


def test_predictions_are_the_ids_of_a_scheduled_model_and_not_positions(mvlib, tmp_path, capsys):
    site = Site(tmp_path, capsys)
    site.add("a")
    for k in 2, 4:
        site.configure(f"[cluster]\nk = {k}\n[taxonomy]\nk = {k}\nleaves = {2 * k}")
        site.run()
    pages = site.table("ingest", "pages")
    for stage in "cluster", "taxonomy":
        model = library.load(site.out / stage)
        assert_array_equal(model.predict(pages), site.groups(stage)[pages.id])
    assert not np.array_equal(model.nodes_.node, model.nodes_.index)
    with pytest.raises(MvlibError, match=r"Its models are: .*cluster, .*taxonomy"):
        library.load(site.out)
    with pytest.raises(MvlibError, match="another kind of model: Taxonomy, not Clusterer"):
        Clusterer.load(site.out / "taxonomy")


def test_supervised_facets_of_text_line_up_with_a_matrix_of_labels(pages):
    marks = np.eye(5)[np.array([3, 3, 1, 0])[np.arange(len(pages)) % 4]]  # two are never used
    shares = MPCA(supervised=True).fit_transform(pages.text, marks)
    assert_array_equal(np.eye(5)[shares.argmax(axis=1)], marks)


def test_copies_of_a_row_give_a_page_all_of_their_labels(pages):
    rows = pd.concat([pages, pages.assign(label="all")])
    assert set(MPCA(supervised=True).fit(rows).classes_) == set(rows.label)


def test_facets_of_text_sit_in_a_column_transformer_and_take_no_counts(pages):
    columns = make_column_transformer((MPCA(4), "text")).set_output(transform="pandas")
    assert columns.fit_transform(pages).columns[0] == "mpca__mpca0"
    model = columns.named_transformers_["mpca"]
    with pytest.raises(MvlibError, match="a table or a list of strings"):
        model.transform(np.ones((1, len(model.vocabulary_))))


@pytest.mark.parametrize(
    ("estimator", "name"), [(MPCA(10**10), "Lower n_components"), (MPCA(supervised=True), "with y")]
)
def test_errors_name_parameters_and_not_flags(estimator, name, pages):
    with pytest.raises(MvlibError, match=name):
        estimator.fit(pages.text)


def test_a_model_knows_new_pages_sites_by_the_fits_id_column(mvlib, tmp_path):
    pages = on_three_sites(planted_pages(120, tagged=0)).rename(columns={"id": "address"})
    pages.to_parquet(file := tmp_path / "pages.parquet")
    result = mvlib("cluster", file, "-k", 4, "--id-column", "address")
    assert nmi(pages.label, library.load(result.folder).predict(pages)) == 1
    assert (
        mvlib("apply", result.folder, file).table("embeddings").equals(result.table("embeddings"))
    )


def test_a_model_of_words_reads_the_fits_text_column(mvlib, pages, tmp_path):
    pages.assign(blurb=pages.text, text="no").to_parquet(file := tmp_path / "pages.parquet")
    result = mvlib("facets", file, "--of", "words", "-k", 4, "--text-column", "blurb")
    assert mvlib("apply", result.folder, file).table("items").equals(result.table("items"))


@pytest.mark.parametrize("prefix", ["", "my "])
def test_after_a_fit_to_lists_other_rows_do_not_decide_how_tags_are_split(prefix):
    pages = planted_pages(120, tagged=1)
    model = Clusterer(4).fit(pages.assign(tags=[[prefix + t for t in tags] for tags in pages.tags]))
    cell, tags = ("my tag2a", ["my tag2a"]) if prefix else ("tag2a tag2b", ["tag2a", "tag2b"])
    expected = model.transform(pd.DataFrame({"text": [""], "tags": [tags]}))
    for other in "a b", "a, b":
        found = model.transform(pd.DataFrame({"text": ["", ""], "tags": [cell, other]}))
        assert_allclose(found[:1], expected, atol=1e-6)
