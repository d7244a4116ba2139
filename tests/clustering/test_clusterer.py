from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import Clusterer, MvlibError
from mvlib.settings.cluster import Method
from tests.clustering.planted import planted_pages, words_of


@pytest.fixture(scope="module")
def pages():
    return planted_pages()


@pytest.fixture(scope="module")
def fitted(pages):
    return Clusterer(4).fit(pages)


@pytest.mark.parametrize("method", get_args(Method))
@pytest.mark.parametrize("kernel", ["graph", "rbf"])
def test_every_method_finds_planted_subjects_and_repeats_them_once_saved(method, kernel, tmp_path):
    pages = planted_pages(
        200, tagged=1 if method in ("tags", "kcca-kpca", "concatenation") else 0.7
    )
    model = Clusterer(4, method=method, kernel=kernel).fit(pages)
    assert nmi(pages.label, model.labels_) > 0.9
    model.save(tmp_path / "model.npz")
    assert np.array_equal(Clusterer.load(tmp_path / "model.npz").predict(pages), model.labels_)


def test_tags_find_subjects_that_weak_text_cannot():
    pages = planted_pages(tagged=1, on_topic=0.1, length=8)
    assert nmi(pages.label, Clusterer(4).fit_predict(pages.drop(columns="tags"))) < 0.5
    assert nmi(pages.label, Clusterer(4).fit_predict(pages)) > 0.95


@pytest.mark.parametrize("n_tagged", [0, 1, 3])
def test_scarce_tags_do_not_hide_the_text(pages, n_tagged):
    pages = pages.assign(
        tags=[["x", "x", "y"] if n < n_tagged else None for n in range(len(pages))]
    )
    assert nmi(pages.label, Clusterer(4).fit_predict(pages)) > 0.95


@pytest.mark.parametrize("n_subjects", [2, 5, 9])
def test_without_k_it_finds_about_the_planted_number(n_subjects):
    pages = planted_pages(600, n_subjects)
    model = Clusterer().fit(pages)
    assert n_subjects <= len(model.clusters_) <= n_subjects + 2
    assert nmi(pages.label, model.labels_) > 0.75


def test_clusters_are_described_by_their_own_words_tags_and_pages(pages, fitted):
    assert fitted.clusters_["size"].tolist() == np.bincount(fitted.labels_).tolist()
    assert fitted.clusters_.name.is_unique
    for cluster in fitted.clusters_.itertuples():
        members = pages[fitted.labels_ == cluster.cluster]
        subject = int(members.label.mode()[0].split()[1])
        own_tags = {f"tag{subject}{letter}" for letter in "abcd"}
        assert set(cluster.terms) <= set(words_of(subject))
        assert set(cluster.tags[:4]) == own_tags
        assert set(cluster.name.split(", ")) <= {*words_of(subject), *own_tags}
        assert set(cluster.typical) <= set(members.id)


def test_row_order_threads_and_labels_change_nothing(pages, fitted):
    shuffled = pages.sample(frac=1, random_state=0)
    again = Clusterer(4, n_jobs=1).fit(pa.Table.from_pandas(shuffled.drop(columns="label")))
    assert np.array_equal(again.labels_, fitted.labels_[shuffled.index])


def test_new_pages_join_their_subject_alone_as_in_a_batch(pages, fitted):
    new = planted_pages(40, seed=1)
    assert np.array_equal(fitted.predict(new), fitted.labels_[:40])
    assert np.array_equal(fitted.predict(new[["text"]]), fitted.labels_[:40])
    assert_allclose(fitted.transform(new[7:8]), fitted.transform(new)[7:8], atol=1e-5)


def test_a_page_between_two_subjects_is_a_weak_fit(pages):
    mixed = {"id": "mixed", "text": " ".join(words_of(0) + words_of(1))}
    model = Clusterer(4).fit(pd.concat([pages, pd.DataFrame([mixed])]))
    assert model.strengths_[-1] < np.quantile(model.strengths_, 0.02)


def test_pages_with_nothing_usable_are_in_no_cluster(fitted):
    blank = pd.DataFrame({"text": [None, "", "the of and", "unheard"], "tags": [None] * 4})
    assert fitted.predict(blank).tolist() == [-1] * 4
    assert fitted.predict(pd.DataFrame({"text": [""], "tags": [["tag2a"]]})) == fitted.labels_[2]


def test_held_out_correlation_exposes_shuffled_tags():
    pages = planted_pages(2000, tagged=1)
    assert Clusterer(4).fit(pages).held_out_correlations_["tags"][:3].min() > 0.8
    pages["tags"] = pages.tags.sample(frac=1, random_state=0).to_numpy()
    assert abs(Clusterer(4).fit(pages).held_out_correlations_["tags"][:10].mean()) < 0.1


def test_identical_pages_make_one_cluster():
    pages = pd.DataFrame({"text": ["same words again"] * 30, "tags": [["a", "b"]] * 30})
    for k in (None, 3):
        assert Clusterer(k).fit_predict(pages).tolist() == [0] * 30


@pytest.mark.parametrize("n_texts", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_texts_with_many_copies_each_get_a_cluster(n_texts, seed):
    texts = [" ".join(words_of(subject)[:2]) for subject in range(n_texts)] * 30
    labels = Clusterer(n_texts, random_state=seed).fit_predict(pd.DataFrame({"text": texts}))
    assert nmi(texts, labels) == 1


def test_as_many_clusters_as_distinct_pages_leaves_none_empty():
    texts = [" ".join(words_of(subject)) for subject in range(6)] * 2
    assert (
        Clusterer(6, method="words").fit(pd.DataFrame({"text": texts})).clusters_["size"].tolist()
        == [2] * 6
    )


def test_own_vectors_replace_the_text_which_still_gives_the_names(pages):
    groups = np.arange(len(pages)) % 2
    vectors = np.eye(8)[groups] + np.random.default_rng(0).normal(0, 0.1, (len(pages), 8))
    table = pages.assign(tags=None, embedding=list(vectors))
    model = Clusterer(2, vectors="embedding").fit(table)
    assert nmi(groups, model.labels_) == 1
    assert set(model.clusters_.terms[model.labels_[0]]) <= {*words_of(0), *words_of(2)}


@pytest.mark.parametrize("kind", ["text", "tags", "vectors"])
def test_a_further_view_with_gaps_separates_what_the_text_blurs(kind):
    pages = planted_pages(600, tagged=0, on_topic=0.15, length=10)
    clear = planted_pages(600, tagged=1, on_topic=1)
    clear["vectors"] = list(np.eye(4)[np.arange(600) % 4] + 0.01)
    pages["extra"] = clear[kind].where(np.arange(600) % 5 > 0, None)
    without, with_view = (Clusterer(4, views=v).fit_predict(pages) for v in ([], ["extra"]))
    assert nmi(pages.label, with_view) > nmi(pages.label, without) + 0.1


@pytest.mark.parametrize("keeps_real_tags", [False, True])
def test_common_tags_that_say_nothing_do_not_split_the_subjects(pages, keeps_real_tags):
    noise = np.random.default_rng(0).choice(["toread", "starred"], len(pages))
    real = [tags if keeps_real_tags and tags else [] for tags in pages.tags]
    noisy = pages.assign(tags=[[*tags, word] for tags, word in zip(real, noise, strict=True)])
    assert nmi(pages.label, Clusterer(4).fit_predict(noisy)) > 0.95
    assert nmi(noise, Clusterer().fit_predict(noisy)) < 0.05


def test_tags_that_agree_with_each_other_count_even_if_the_text_is_noise():
    pages = planted_pages(800, tagged=1, on_topic=0)
    assert nmi(pages.label, Clusterer(4).fit_predict(pages)) > 0.95


def test_dropped_tags_play_no_part(pages, fitted):
    noisy = pages.assign(tags=[[*(tags or []), "toread"] for tags in pages.tags])
    model = Clusterer(4, drop_tags=["ToRead"]).fit(noisy)
    assert_allclose(model.transform(noisy), fitted.transform(pages), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({"n_clusters": 5}, {}, "3 pages cannot make 5 clusters"),
        ({"n_clusters": 0}, {}, "n_clusters should be greater than or equal to 1"),
        ({}, {"text": ["one", "", "three"]}, "no page has a word that occurs twice"),
        ({"completion": "laplacian"}, {}, "needs a kernel of linear"),
        ({"method": "tags"}, {}, "no page has a tag"),
        ({"vectors": "v"}, {"v": [[1.0], [1.0, 2.0], None]}, "page '0' has 1 numbers"),
        ({"vectors": "v"}, {"v": ["a", "b", "c"]}, "must be lists of numbers"),
        ({"views": ["v"]}, {"v": [1, 2, 3]}, "'v' holds int64"),
    ],
)
def test_bad_input_is_refused_with_its_cause(settings, columns, message):
    with pytest.raises(MvlibError, match=message):
        Clusterer(**settings).fit(pd.DataFrame({"text": ["red fox"] * 3} | columns))


def test_columns_of_any_name_can_be_named():
    pages = planted_pages()
    renamed = pages.rename(columns={"text": "blurb", "tags": "marks"})
    with pytest.raises(MvlibError, match="Name it with text_column"):
        Clusterer(4).fit(renamed)
    model = Clusterer(4, text_column="blurb", tags_column="marks").fit(renamed)
    assert np.array_equal(model.strengths_, Clusterer(4).fit(pages).strengths_)
    assert np.array_equal(model.predict(renamed), model.labels_)
