"""Fits with an encoder. A made-up one knows which words share a subject, though no page says so."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score as nmi

import mvlib as package
from mvlib import Clusterer, MvlibError, Taxonomy
from mvlib.features import distillation, encoders
from tests.clustering.planted import WORDS, WORDS_PER_SUBJECT, planted_pages
from tests.schedule.site import Site

N_SUBJECTS = 3
SUBJECT_OF = {word: n // WORDS_PER_SUBJECT % N_SUBJECTS for n, word in enumerate(WORDS[:240])}


class Thesaurus:
    """Encodes a text as its counts of each subject's words, and remembers what it was given."""

    def __init__(self):
        self.seen = []

    def encode(self, texts):
        self.seen += texts
        subjects = ([SUBJECT_OF.get(word, N_SUBJECTS) for word in text.split()] for text in texts)
        return np.array([np.bincount(own, minlength=N_SUBJECTS + 1) for own in subjects])

    def __reduce__(self):
        raise AssertionError("An encoder must stay on the driver.")


def in_two_dialects(n_pages=360, seed=0):
    """Each subject has two sets of words, which never meet on a page."""
    pages = planted_pages(n_pages, 2 * N_SUBJECTS, tagged=0, length=16, seed=seed)
    return pages[["id", "text"]].assign(label=np.arange(n_pages) % N_SUBJECTS)


@pytest.fixture
def hub(monkeypatch):
    """Stands in for sentence-transformers. Its `asked` lists the names that were loaded."""
    model = Thesaurus()
    model.asked, model.revision = [], "abc1234"

    def load(name):
        model.asked.append(name)
        return encoders.Encoder(model, name, model.revision)

    monkeypatch.setattr(encoders, "_load", load)
    monkeypatch.setattr(encoders, "_require_extra", lambda: None)
    return model


def test_an_encoder_joins_what_words_cannot_and_is_not_needed_afterwards(tmp_path):
    pages, new, encoder = in_two_dialects(), in_two_dialects(60, seed=1), Thesaurus()
    assert nmi(pages.label, Clusterer(3).fit_predict(pages)) < 0.8
    model = Clusterer(3, encoder=encoder).fit(pages)
    assert nmi(pages.label, model.labels_) > 0.97

    model.save(tmp_path / "model.npz")
    encoder.seen.clear()
    loaded = package.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict(pages), model.labels_)
    assert nmi(new.label, loaded.predict(new)) > 0.95
    assert (encoder.seen, loaded.encoder) == ([], "<Thesaurus>")


def test_a_taxonomy_takes_an_encoder_too():
    pages = in_two_dialects()
    paths = Taxonomy(3, leaves=6, encoder=Thesaurus()).fit(pages).assign(pages).path
    assert nmi(pages.label, paths.str.split(" > ").str[0]) > 0.97


def test_tags_alone_are_encoded_as_words():
    pages = planted_pages(60, N_SUBJECTS, tagged=1)
    pages = pages.assign(tags=pages.text.str.split(), text="")
    assert nmi(pages.label, Clusterer(3, encoder=Thesaurus()).fit_predict(pages)) > 0.9


def test_only_a_bounded_sample_is_encoded(monkeypatch):
    monkeypatch.setattr(distillation, "SAMPLE_PAGES", 60)
    pages, encoder = in_two_dialects(900), Thesaurus()
    assert nmi(pages.label, Clusterer(3, encoder=encoder).fit_predict(pages)) > 0.97
    assert 40 < pages.text.isin(encoder.seen).sum() < 80
    assert len(set(encoder.seen)) == len(encoder.seen)


def test_term_vectors_are_the_ridge_solution():
    rng = np.random.default_rng(0)
    rows = sparse.random_array((50, 12), density=0.3, rng=rng, format="csr")
    of_terms = rng.normal(size=(12, 4))
    of_pages = 0.5 * rows @ of_terms + rng.normal(size=(50, 4))
    guess, dense = rows @ of_terms, rows.toarray()
    scale = np.linalg.lstsq(guess.reshape(-1, 1), of_pages.ravel())[0]
    rest = np.linalg.solve(dense.T @ dense + np.eye(12), dense.T @ (of_pages - scale * guess))
    found, expected = distillation._distilled(rows, of_pages, of_terms), scale * of_terms + rest
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)  # equal up to a rotation


def test_subjects_span_languages_and_are_named_in_the_main_one(hub):
    pages = in_two_dialects(600)
    is_german = np.arange(600) % 6 >= N_SUBJECTS
    pages = pages.assign(language=np.where(is_german, "de", "en"))[~is_german | (pages.index < 400)]
    model = Clusterer(3, encoder=True).fit(pages)
    assert hub.asked == [encoders.MULTILINGUAL_ENCODER]
    assert nmi(pages.label, model.labels_) > 0.95
    assert set(", ".join(model.clusters_.name).split(", ")) <= set(WORDS[:120])


def test_the_command_picks_an_encoder_and_records_it(mvlib, hub, tmp_path):
    (pages := in_two_dialects()).to_csv(file := tmp_path / "pages.csv", index=False)
    mvlib("cluster", file, "-k", 3)
    assert hub.asked == []
    result = mvlib("cluster", file, "-k", 3, "--encoder")
    assert result.metrics["nmi"] > 0.97
    assert result.metrics["encoder"]["model"] == encoders.ENGLISH_ENCODER
    assert "revision abc1234" in result.summary
    placed = mvlib("apply", result.folder, file)
    assert (len(hub.asked), placed.metrics["pages"]) == (1, len(pages))
    assert placed.table("assignments").equals(result.table("assignments"))


def test_a_scheduled_run_encodes_only_what_is_new(hub, tmp_path, capsys):
    site = Site(tmp_path, capsys)
    site.configure("[cluster]\nk = 3\nencoder = true")
    site.add("old", in_two_dialects())
    site.run()
    before = site.groups("cluster")
    hub.seen.clear()
    site.add("new", new := in_two_dialects(30, seed=1))
    site.run()
    assert sorted(hub.seen) == sorted(new.text)
    assert site.groups("cluster")[before.index].equals(before)

    hub.revision = "def5678"
    site.add("newer", in_two_dialects(6, seed=2))
    site.run()
    assert site.metrics("cluster")["encoder"]["texts_reused"] == 0


@pytest.mark.spark
def test_spark_gives_the_same_clusters_without_the_encoder_on_executors(spark, tmp_path):
    from mvlib import ml

    pages = in_two_dialects()
    frame = spark.createDataFrame(pages).repartition(5)
    ml.Clusterer(k=3, encoder=Thesaurus()).fit(frame).save(str(tmp_path / "model"))
    found = ml.ClustererModel.load(str(tmp_path / "model")).transform(frame).toPandas()
    expected = Clusterer(3, encoder=Thesaurus()).fit_predict(pages)
    assert found.set_index("id").cluster[pages.id].tolist() == expected.tolist()


def test_without_the_extra_one_line_says_what_to_install(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "pip install 'mvlib[encoder]'" in refusal("cluster", "never-read.csv", "--encoder")


class Broken:
    def encode(self, texts):
        return np.full((len(texts), 3), np.nan)


class Ragged:
    def encode(self, texts):
        return [[1.0] * len(text) for text in texts]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"encoder": 3}, "a name, a folder or an object"),
        ({"encoder": Broken()}, "finite numbers"),
        ({"encoder": Ragged()}, "equally many"),
        ({"encoder": "<Thesaurus>"}, "Give it again"),
        ({"encoder": True, "vectors": "text"}, "not both"),
        ({"encoder": True, "method": "kpca"}, "default method"),
    ],
)
def test_an_unusable_encoder_is_refused(parameters, message):
    with pytest.raises(MvlibError, match=message):
        Clusterer(**parameters).fit(in_two_dialects(30))


THINGS = {
    "animal": "dog cat horse rabbit sheep goat tiger lion zebra monkey donkey wolf",
    "food": "bread cheese soup pasta butter salad pizza sausage pancake noodles rice yogurt",
    "music": "violin piano guitar trumpet flute cello drums harp clarinet banjo saxophone oboe",
}


@pytest.mark.real_encoder
def test_a_real_encoder_by_default_and_from_a_folder(mvlib, refusal, tmp_path):
    """No two things meet on a page, so only the encoder can tell that a dog is like a cat."""
    library = pytest.importorskip("sentence_transformers")
    rows = [
        {"text": frame.format(thing), "label": label}
        for label, things in THINGS.items()
        for thing in things.split()
        for frame in ("the {}", "a {}", "about this {}", "that {} again", "my own {}")
    ]
    pd.DataFrame(rows).to_csv(file := tmp_path / "pages.csv", index=False)
    assert mvlib("cluster", file, "-k", 3).metrics["nmi"] < 0.4
    from_hub = mvlib("cluster", file, "-k", 3, "--encoder").metrics
    assert from_hub["nmi"] > 0.8
    assert len(from_hub["encoder"]["revision"]) == 40

    library.SentenceTransformer(encoders.ENGLISH_ENCODER).save(str(tmp_path / "saved"))
    from_folder = mvlib("cluster", file, "-k", 3, "--encoder", tmp_path / "saved").metrics
    assert from_folder["nmi"] == pytest.approx(from_hub["nmi"])
    assert "cannot be loaded" in refusal("cluster", file, "--encoder", tmp_path / "missing")
