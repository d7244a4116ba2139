import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import MvlibError, Taxonomy
from mvlib.clustering import kmeans
from tests.taxonomy.planted import BROAD_WORDS, NARROW_WORDS, PHRASES, planted_tree

SMALL = {"n_top": 3, "depth": 2, "leaves": 9}


@pytest.fixture(scope="module")
def pages():
    return planted_tree()


@pytest.fixture(scope="module")
def fitted(pages):
    return Taxonomy(**SMALL).fit(pages)


def test_the_planted_tree_comes_back(pages, fitted):
    assert nmi(pages.label, fitted.labels_) == 1
    assert nmi(pages.label.str[0], fitted.nodes_.parent[fitted.labels_]) == 1


def test_leaves_are_named_by_their_phrase_and_top_nodes_by_their_words_or_tags(pages, fitted):
    nodes = fitted.nodes_
    for leaf, label in dict(zip(fitted.labels_, pages.label, strict=True)).items():
        broad, narrow = map(int, label.split("."))
        assert nodes.name[leaf].startswith(PHRASES[narrow] + ", ")
        assert set(nodes.typical[leaf]) <= set(pages.id[pages.label == label])
        allowed = {*BROAD_WORDS[broad], f"broad{'abc'[broad]}"}
        assert set(nodes.name[nodes.parent[leaf]].split(", ")) <= allowed


def test_a_page_on_two_subjects_sits_in_both(fitted):
    words = [*BROAD_WORDS[0], PHRASES[0], *NARROW_WORDS[0], PHRASES[1], *NARROW_WORDS[1]]
    memberships = fitted.memberships(pd.DataFrame({"text": [" ".join(words), ""]}))
    assert set(memberships[[0]].indices) == set(fitted.labels_[:2])
    assert_allclose(memberships.sum(axis=1), [1, 0])


def test_new_pages_join_their_leaf_alone_as_in_a_batch(fitted):
    new = planted_tree(45, seed=1)
    assert np.array_equal(fitted.predict(new[["text"]]), fitted.labels_[:45])
    assert_allclose(fitted.memberships(new[7:8]).data, fitted.memberships(new)[[7]].data)


def test_row_order_and_threads_change_nothing(pages, fitted):
    again = Taxonomy(**SMALL, n_jobs=1).fit(pages.sample(frac=1, random_state=0))
    assert again.to_json() == fitted.to_json()


def test_passes_over_all_pages_bring_a_samples_centres_to_the_full_ones(pages, fitted, monkeypatch):
    monkeypatch.setattr(kmeans, "SAMPLE_SIZE", 200)
    monkeypatch.setattr(kmeans, "SAMPLE_ROWS_PER_CLUSTER", 1)
    sampled = Taxonomy(**SMALL).fit(pages)
    centres = (model.model_.tree.centres[model.labels_[:9]] for model in (sampled, fitted))
    n_coordinates = len(fitted.model_.tree.levels[0].scales)  # their scales are the sample's
    assert_allclose(*(some[:, n_coordinates:].toarray() for some in centres), atol=1e-5)


def test_a_saved_taxonomy_is_the_same_when_loaded(pages, fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    loaded = Taxonomy.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict(pages), fitted.labels_)
    assert (loaded.to_json(), loaded._repr_html_()) == (fitted.to_json(), fitted._repr_html_())


def test_own_vectors_shape_every_level(pages):
    groups = np.arange(len(pages)) % 4
    noise = np.random.default_rng(0).normal(0, 0.05, (len(pages), 6))
    vectors = np.hstack([2 * np.eye(2)[groups // 2], np.eye(4)[groups]]) + noise
    table = pages.assign(tags=None, embedding=list(vectors))
    assert nmi(groups, Taxonomy(2, leaves=4, vectors="embedding").fit_predict(table)) == 1


@pytest.mark.parametrize("texts", [["red fox"] * 20, ["red fox", "red hen", "fox hen"], ["ox ox"]])
def test_a_tiny_corpus_is_one_node(texts):
    (node,) = json.loads(Taxonomy().fit(pd.DataFrame({"text": texts})).to_json())
    assert (node["size"], node["children"]) == (len(texts), [])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"n_top": 5}, "3 pages cannot make 5"), ({"depth": 0}, "depth should be greater")],
)
def test_bad_settings_are_refused_with_their_cause(settings, message):
    with pytest.raises(MvlibError, match=message):
        Taxonomy(**settings).fit(pd.DataFrame({"text": ["red fox"] * 3}))
