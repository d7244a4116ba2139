"""What all estimators of pages do alike: their input, their ids, and loading."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score as nmi

import mvlib as library
from mvlib import MPCA, Clusterer, MvlibError, Taxonomy
from tests.clustering.planted import planted_pages, words_of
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
    [list, tuple, np.array, pd.Series, pa.array, lambda texts: pd.DataFrame({"Body": texts})],
)
def test_texts_in_any_usual_form_get_their_subjects(fitted, pages, form):
    assert nmi(pages.label, fitted.predict(form(pages.text.tolist()))) > 0.9


@pytest.mark.parametrize("texts", [[], [None], ["", "unheard"], pd.Series([np.nan, "the"])])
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
    assert_array_equal(model.classes_[model.transform(pages.text).argmax(axis=1)], subjects)
    for subject, facet in zip(model.classes_, model.components_, strict=True):
        assert model.vocabulary_[facet.argmax()] in words_of(subject // 10)
    assert set(MPCA(supervised=True).fit(pages).classes_) == set(pages.label)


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
