from collections import Counter
from types import SimpleNamespace

import pyarrow as pa
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import MPCA, Clusterer, Taxonomy
from mvlib.features.multilingual import LanguageGroups
from mvlib.settings.text import TermSettings
from mvlib.text.terms import fit_terms
from tests.clustering.planted import planted_pages
from tests.preprocess.corpora import SUBJECTS, cleaned, multilingual_pages, training, words_in

NAMES = {"de": "German", "en": "English", "pl": "Polish", "zh": "Chinese"}


@pytest.fixture(scope="module")
def mixed():
    return multilingual_pages(de=150, en=90, zh=66, pl=60)


def is_named_for_subject(name, language, subject):
    own = {word.lower() for word in words_in(language, subject)}
    return all(any(word in part for word in own) for part in name.split(", "))


def test_every_page_gets_its_language(mixed):
    assert cleaned(mixed.text).language.tolist() == mixed.truth.tolist()


@pytest.mark.parametrize("length", [3, 8, 30, 200])
def test_made_up_words_are_in_no_other_language(length):
    assert set(cleaned(planted_pages(300, length=length).text).language) == {"en"}


def test_a_short_text_follows_its_site_or_corpus_unless_it_is_clear():
    pages = multilingual_pages(de=300, pl=4)
    urls = [f"http://{language}.example/" for language in pages.truth]
    short = ["Hotel Info", "Hotel Info", "This is what they have been looking for", "\x00\ufdd0"]
    found = cleaned([*pages.text, *short], url=[*urls, None, urls[-1], urls[-1], None])
    assert found.language.tolist()[-4:] == ["de", "pl", "en", "de"]


def test_a_column_gives_the_language_if_it_names_one():
    texts = multilingual_pages(de=4).text
    found = cleaned(texts, lang=["nl-BE", "fra_Latn", "Python", None])
    assert found.language.tolist() == ["nl", "fr", "de", "de"]


def test_a_column_that_the_text_belies_is_ignored():
    found = cleaned(multilingual_pages(en=20).text, language=["ts", "pl", "Python", "ml"] * 5)
    assert set(found.language) == {"en"}


def test_another_script_is_clear_evidence():
    found = cleaned([*multilingual_pages(en=200).text, "Привет мир", "今天天气很好"])
    assert found.language.tolist()[-2:] == ["ru", "zh"]


@pytest.mark.parametrize(("first", "then"), [(15, 25), (25, 15)])
def test_a_scheduled_run_stays_mixed_or_not_near_the_limit(first, then):
    def groups(n_german, previous):
        return LanguageGroups.of(Counter(en=1000, de=n_german), previous)

    previous = SimpleNamespace(languages=groups(first, None))
    assert groups(then, previous) == previous.languages != groups(then, None)


def test_stop_words_and_stems_follow_the_page():
    texts = ["the war and the wars die"] * 10 + ["die Katze war bei den Katzen"] * 10
    pages = training({"text": texts, "language": ["en"] * 10 + ["de"] * 10}).cleaned
    terms = fit_terms(pages, TermSettings())
    assert sorted(terms.names) == ["die", "katze", "war"]
    counts = terms.count(pa.array(["die wars"] * 2), pa.array(["en", "de"]))
    assert counts.sum(axis=1).tolist() == [2, 0]


def test_a_small_language_gets_its_share_of_the_vocabulary():
    pages = training(multilingual_pages(en=600, pl=60)).pages
    ranked = fit_terms(pages, TermSettings(max_terms=30)).vocabulary["language"].to_pylist()
    assert "pl" in ranked


def test_a_half_translated_page_keeps_only_its_own_language(mixed):
    german, english = (mixed.text[mixed.truth == code].iloc[0] for code in ("de", "en"))
    found = cleaned([*mixed.text, f"{german}\n{english}\n{german}"]).iloc[-1]
    assert (found.language, found.text.split()) == ("de", 2 * german.split())


def test_a_mixed_tree_has_languages_on_top_and_named_subjects_below(mixed):
    tree = Taxonomy(depth=1, leaves=30).fit(mixed)
    nodes, found = tree.nodes_, tree.assign(mixed)
    assert sorted(nodes.name[nodes.depth == 1]) == sorted(NAMES.values())
    assert nmi(mixed.truth + mixed.label, found.node) == 1
    for language, subject, path in set(zip(mixed.truth, mixed.label, found.path, strict=True)):
        top, name = path.split(" > ")
        assert top == NAMES[language]
        assert is_named_for_subject(name, language, subject)


def test_rare_languages_share_a_node_and_an_unseen_one_has_none():
    pages = multilingual_pages(en=60, de=30, pl=4)
    tree = Taxonomy().fit(pages)
    assert set(tree.assign(pages[pages.truth == "pl"]).path) == {"Other languages"}
    assert set(Taxonomy().fit(pages[:90]).predict(pages[90:])) == {-1}


def test_clusters_of_a_mixed_corpus_say_their_language(mixed):
    model = Clusterer().fit(mixed)
    assert nmi(mixed.truth + mixed.label, model.labels_) > 0.95
    names = model.assign(mixed).name
    assert names.str.split(":").str[0].tolist() == mixed.truth.map(NAMES).tolist()
    assert set(Clusterer(4).fit(mixed).clusters_.name) == set(NAMES.values())


def test_shared_tags_join_languages_and_separate_ones_do_not(mixed):
    tags = mixed.label.where(mixed.index % 2 == 0)
    assert nmi(mixed.label, Clusterer(3).fit_predict(mixed.assign(tags=tags))) == 1
    apart = Clusterer(4).fit_predict(mixed.assign(tags=tags + mixed.truth))
    assert nmi(mixed.truth, apart) == 1


def test_facets_of_a_mixed_corpus_have_no_stop_words(mixed):
    own = " ".join(w.lower() for code in NAMES for s in SUBJECTS for w in words_in(code, s))
    assert {term for term in MPCA(12).fit(mixed).vocabulary_ if term not in own} <= {
        "chcieli",
        "czego",
    }


@pytest.mark.parametrize("command", ["cluster", "facets"])
def test_only_some_languages_are_fitted_and_placed(mvlib, refusal, tmp_path, mixed, command):
    mixed.to_parquet(file := tmp_path / "pages.parquet")
    fit = mvlib(command, file, "-k", 3, "--only-languages", "German")
    name, group = ("items", "facet") if command == "facets" else ("assignments", "cluster")
    for result in fit, mvlib("apply", fit.folder, file):
        rows = mixed.merge(result.table(name), on="id")
        is_german = rows.language == "de"
        assert (rows.language == rows.truth).all()
        assert nmi(rows.label[is_german], rows[group][is_german]) == 1
        assert set(rows.status[~is_german]) == {"other language"}
        assert result.metrics["pages_in_other_languages"] == 216
    assert "among: de (150), en (90)" in refusal(command, file, "--only-languages", "fr")


def test_chinese_has_words_and_bigrams(mvlib, tmp_path):
    (file := tmp_path / "pages.txt").write_text("我们喜欢音乐。他们喜欢音乐")
    bigrams = mvlib("bigrams", file).table("bigrams").set_index(["first", "second"])["count"]
    assert bigrams.to_dict() == {("我们", "喜欢"): 1, ("他们", "喜欢"): 1, ("喜欢", "音乐"): 2}


def test_ingest_writes_each_language_beside_the_users_own_column(mvlib, tmp_path, mixed):
    mixed.assign(language="Python").to_parquet(file := tmp_path / "pages.parquet")
    pages = mixed.merge(mvlib("ingest", file, "--keep", "language").table("pages"), on="id")
    assert (pages.language == pages.truth).all()
    assert (pages.text_x == pages.text_y).all()
    assert set(pages.input_language) == {"Python"}


def test_a_crawls_header_gives_the_language(mvlib, tmp_path):
    headers = "WARC-Type: conversion\r\nWARC-Target-URI: http://a.org/\r\nContent-Type: text/plain"
    headers += "\r\nWARC-Identified-Content-Language: nld,eng\r\nContent-Length: 5"
    (file := tmp_path / "a.wet").write_bytes(f"WARC/1.0\r\n{headers}\r\n\r\nHotel\r\n\r\n".encode())
    assert mvlib("ingest", file).table("pages").language.tolist() == ["nl"]
