import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import Clusterer
from mvlib.engine import keys
from mvlib.preprocess import boilerplate
from mvlib.preprocess.boilerplate import site_of
from tests.clustering.planted import WORDS, planted_pages
from tests.preprocess.corpora import cleaned, collected, training
from tests.preprocess.noise import BANNER

pytestmark = pytest.mark.usefixtures("_copies_count_once")


def distinct(texts):
    """{id: text} of the pages that a model would learn from."""
    return collected(
        training({"id": list(texts), "text": list(texts.values())}).pages
    ).text.to_dict()


def site(host, n_pages, layout):
    return {f"http://{host}/{n}": layout.format(f"{host} {WORDS[n]}") for n in range(n_pages)}


def on_three_sites(pages):
    """Each site's menu is twice the length of a page's own text."""
    hosts = np.arange(len(pages)) % 3
    menus = np.array(["\n".join(WORDS[200 + 60 * host :][:60]) for host in range(3)], object)
    ids = [f"https://site{host}.example/{id}" for host, id in zip(hosts, pages.id, strict=True)]
    return pages.assign(id=ids, text=menus[hosts] + "\n" + pages.text)


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("HTTPS://www.Example.org/a?b", "example.org"),
        ("http://example.org:8080", "example.org:8080"),
        ("docs.example.org/a/index.html", "docs.example.org"),
        ("manual/intro.html", "/"),
        ("ticket-12", None),
        ("rows.csv#3", None),
    ],
)
def test_a_site_is_a_host_or_the_html_files(id, expected):
    assert site_of(pa.chunked_array([[id]])).to_pylist() == [expected]


@pytest.mark.parametrize("block_bytes", [1, 2**18])
def test_a_line_goes_only_from_the_site_that_repeats_it(block_bytes, monkeypatch):
    monkeypatch.setattr(keys, "SMALL_BLOCK_BYTES", block_bytes)
    elsewhere = site("b.org", 2, "Menü\n{}") | {f"row {n}": f"Menü\n{n}" for n in range(9)}
    found = distinct(site("a.org", 3, " Menü\n{}\nFooter\r") | elsewhere)
    assert found == site("a.org", 3, "{}") | elsewhere


def test_a_page_of_nothing_but_site_lines_keeps_them():
    bare = {"http://a.org/bare": "Menu\n42\nFooter"}
    assert distinct(site("a.org", 3, "Menu\n{}\nFooter") | bare).items() >= bare.items()


def test_neither_copies_nor_a_few_versions_make_an_article_the_sites():
    copies = {f"http://a.org/copy{n}": "First\nSecond" for n in range(30)}
    versions = {f"http://a.org/v{n}": f"Article\nVersion {n}" for n in range(4)}
    others = site("a.org", 40, "{}") | versions
    assert distinct(others | copies) == others | {"http://a.org/copy0": "First\nSecond"}


@pytest.mark.parametrize(("n_articles", "n_versions"), [(1, 3), (3, 3), (20, 25)])
def test_articles_in_many_versions_keep_their_text_and_lose_only_the_menu(n_articles, n_versions):
    articles = ["\n".join(f"{WORDS[n]} {word} is a line" for word in WORDS[:30]) for n in range(20)]
    expected = {
        f"http://a.org/{version}/{n}": f"{articles[n]}\nRelease {version} of {n}"
        for version in range(n_versions)
        for n in range(n_articles)
    }
    found = cleaned(
        [f"Menu\n{text}" for text in expected.values()], id=list(expected)
    ).text.to_dict()
    assert {id: text.removeprefix("Menu\n") for id, text in found.items()} == expected
    assert n_articles == 1 or found == expected


def test_one_article_under_two_sites_menus_is_a_copy():
    pages = site("a.org", 3, "Menu A\n{}") | site("b.org", 3, "Menu B\n{}")
    pages["http://b.org/0"] = f"Menu B\na.org {WORDS[0]}"
    assert set(pages) - set(distinct(pages)) == {"http://b.org/0"}


def test_the_model_keeps_only_the_most_repeated_lines(monkeypatch):
    monkeypatch.setattr(boilerplate, "MAX_LINES", 2)  # one is the count of the site's pages
    small = site("b.org", 4, "Menu\n{}")
    assert distinct(site("a.org", 9, "Menu\n{}") | small) == site("a.org", 9, "{}") | small


def test_clusters_follow_subjects_and_not_sites_for_new_pages_too():
    pages = on_three_sites(planted_pages(200, tagged=0))
    model = Clusterer(4).fit(pages)
    assert nmi(pages.label, model.labels_) == 1
    new = on_three_sites(planted_pages(2, tagged=0, seed=1))
    np.testing.assert_allclose(
        model.transform(new), model.transform(planted_pages(2, tagged=0, seed=1)), atol=1e-6
    )


def test_page_facets_ignore_menus_and_copies_and_apply_repeats_them(mvlib, tmp_path):
    pages = on_three_sites(planted_pages(120))
    flood = pages.loc[[0] * 300].assign(id=[f"{pages.id[0]}?{n}" for n in range(300)])
    pages.to_parquet(tmp_path / "plain.parquet")
    pd.concat([pages, flood]).to_parquet(corpus := tmp_path / "flooded.parquet")
    plain, flooded = (
        mvlib("facets", file, "-k", 4) for file in (tmp_path / "plain.parquet", corpus)
    )

    assert set(flooded.table("components").term).isdisjoint(WORDS[200:380])
    assert flooded.metrics["perplexity"] == pytest.approx(plain.metrics["perplexity"], rel=1e-3)
    memberships = flooded.table("memberships")
    assert memberships.id.nunique() == 420
    sizes = memberships.groupby("facet").weight.sum()
    np.testing.assert_allclose(flooded.table("facets")["size"], sizes, rtol=1e-5)
    pd.testing.assert_frame_equal(
        mvlib("apply", flooded.folder, corpus).table("memberships"), memberships
    )


def test_the_site_comes_from_the_url_if_the_id_is_none():
    pages = site("a.org", 3, "Menu\n{}")
    found = cleaned(list(pages.values()), url=list(pages))
    assert found.text.tolist() == list(site("a.org", 3, "{}").values())


@pytest.mark.parametrize(("n_sites", "is_notice"), [(4, False), (5, True)])
def test_a_notice_goes_once_five_sites_have_it(n_sites, is_notice):
    own = planted_pages(n_sites, length=40).text
    found = cleaned(BANNER + "\n" + own, url=[f"http://{word}.org" for word in WORDS[:n_sites]])
    assert found.text.tolist() == list(own if is_notice else BANNER + "\n" + own)


def test_an_article_on_many_sites_is_no_notice():
    article = "\n".join(planted_pages(2, length=40).text)
    texts = [f"{article}\n{own}" for own in planted_pages(30, length=14, seed=1).text]
    texts += planted_pages(1200, seed=2).text.tolist()
    urls = [f"http://site{number}.org" for number in range(len(texts))]
    assert cleaned(texts, url=urls).text.tolist() == texts


def test_a_stock_line_goes_from_pages_with_no_site_however_short_they_are():
    own = planted_pages(200, length=4).text
    banners = [
        f"site{n}.com and its {n} partners use cookies to analyse your visit" for n in range(70)
    ]
    texts = [*(own[:70] + "\n" + banners), *own[70:]]
    assert cleaned(texts).text.tolist() == own.tolist()


def test_the_fixed_line_of_spam_and_a_stock_of_sentences_stay():
    body, own = " ".join(WORDS[200:260]), planted_pages(200).text.tolist()
    spam = [f"Buy {first} {second}\n{body}" for first in WORDS[:8] for second in WORDS[:8]]
    assert cleaned(own + spam).text.tolist() == own + spam
    assembled = [f"{text}\n{own[n % 13]}" for n, text in enumerate(planted_pages(400, seed=1).text)]
    assert cleaned(assembled).text.tolist() == assembled
