import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import Clusterer
from mvlib.preprocess.copies import mark_copies
from mvlib.preprocess.shingles import signatures
from tests.clustering.planted import WORDS, planted_pages
from tests.preprocess.corpora import cleaned, collected, training
from tests.preprocess.noise import FOOTERS, with_spam


def jaccard(*texts):
    """The similarity of two texts' sets of three consecutive words."""
    padded = [["", "", *text.split()] for text in texts]
    first, second = (set(zip(words, words[1:], words[2:], strict=False)) for words in padded)
    return len(first & second) / len(first | second)


def edited(rng, words, n_edits):
    words = words.copy()
    words[rng.choice(len(words), n_edits, replace=False)] = rng.choice(WORDS, n_edits)
    return words


def originals(texts, **columns):
    return cleaned(texts, **columns)["copy of"].fillna("").tolist()


@pytest.fixture(scope="module")
def pairs():
    """(text, its edited version, their similarity), from equal to unrelated."""
    rng = np.random.default_rng(0)
    words = rng.choice(WORDS, (600, 200))
    texts = [(" ".join(w), " ".join(edited(rng, w, n % 60))) for n, w in enumerate(words)]
    return pd.DataFrame([(*pair, jaccard(*pair)) for pair in texts], columns=["a", "b", "jaccard"])


def test_signatures_estimate_jaccards_similarity_without_bias(pairs):
    first, second = (signatures(pa.array(pairs[side]), 3)[0] for side in "ab")
    errors = (first == second).mean(axis=1) - pairs.jaccard
    assert abs(errors.mean()) < 0.01
    assert errors.std() < 0.5 / 8  # the binomial's, at its widest


def test_similar_pages_are_copies_and_others_are_not(pairs):
    found = np.array(originals([*pairs.a, *pairs.b]))
    is_copy = found[len(pairs) :] != ""
    assert is_copy[pairs.jaccard > 0.85].mean() > 0.98
    assert not is_copy[pairs.jaccard < 0.5].any()
    assert found[len(pairs) :][is_copy].astype(int).tolist() == np.flatnonzero(is_copy).tolist()
    assert set(found[: len(pairs)]) == {""}


@pytest.mark.parametrize("n_blocks", [1, 3, 50])
def test_a_chain_of_versions_ends_at_one_original_at_any_partitioning(engine, n_blocks):
    rng = np.random.default_rng(0)
    versions = [rng.choice(WORDS, 300)]
    for _ in range(60):
        versions.append(edited(rng, versions[-1], 2))
    texts = [*map(" ".join, versions), *planted_pages(20).text]
    assert jaccard(texts[0], texts[60]) < 0.3
    pages = pa.table({"id": [f"{n:03}" for n in range(len(texts))], "text": texts})
    blocks = [pages.take(rows) for rows in np.array_split(rng.permutation(len(texts)), n_blocks)]
    found = collected(mark_copies(engine.distribute(blocks), [], [], exact=False))["copy of"]
    assert found.fillna("").tolist() == ["", *["000"] * 60, *[""] * 20]


def test_a_short_text_is_a_copy_only_with_all_its_words():
    texts = ["Turn the lights in the kitchen on", "turn the lights in the kitchen ON!"]
    texts += ["Turn the lights in the kitchen off", "", "", "?!"]
    assert originals(texts) == ["", "00000", "", "", "", ""]


@pytest.mark.usefixtures("_copies_count_once")
@pytest.mark.parametrize("values", [[["a"], ["a"], ["b"], None], [[1.0, 2], [1, 2], [2, 1], None]])
def test_a_text_that_differs_in_another_view_is_no_copy(values):
    found = training({"id": list("wxyz"), "text": "rain", "view": values}, ["view"])
    assert set(collected(found.pages).index) == set("wyz")


def test_copies_that_a_small_corpus_keeps_are_not_counted_as_left_out():
    found = training({"text": 3 * WORDS[:20]})
    assert (found.pages.sum(len), found.counts["copies"]) == (40, 20)


def test_a_flood_from_one_template_is_one_page():
    pages = with_spam(planted_pages(300))
    is_spam = pages.label.isna()
    assert np.median([jaccard(pages.text[300], text) for text in pages.text[is_spam]]) < 0.55
    found = pd.Series(originals(pages.text, id=pages.id))
    assert found[is_spam].tolist() == ["", *[pages.id[300]] * (is_spam.sum() - 1)]
    assert set(found[~is_spam]) == {""}


def test_messages_above_one_long_footer_are_no_flood():
    messages = planted_pages(100, length=12, seed=1).text + "\n" + FOOTERS[0]
    assert set(originals([*planted_pages(200).text, *messages])) == {""}


@pytest.mark.parametrize("frame_words", [20, 200])
def test_a_catalogue_from_one_template_keeps_its_subjects(frame_words):
    pages, frame = planted_pages(200, tagged=0, on_topic=1, length=4), WORDS[200:][:frame_words]
    pages["text"] = " ".join(frame[:10]) + " " + pages.text + " " + " ".join(frame[10:])
    assert nmi(pages.label, Clusterer(4).fit_predict(pages)) > 0.9


def test_copies_change_no_cluster_but_count_towards_its_size():
    pages = planted_pages(200)
    flood = pages.loc[[0] * 500].assign(id=[f"~copy {n}" for n in range(500)])
    plain, flooded = (Clusterer(4).fit(table) for table in (pages, pd.concat([pages, flood])))
    assert nmi(plain.labels_, flooded.labels_[:200]) == 1
    assert set(flooded.labels_[200:]) == {flooded.labels_[0]}
    assert sorted(flooded.clusters_["size"]) == [50, 50, 50, 550]
    assert set(flooded.clusters_.name) == set(plain.clusters_.name)
