import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import Clusterer
from mvlib.engine import keys
from mvlib.preprocess import boilerplate, chain
from mvlib.preprocess.boilerplate import site_of
from tests.blocks import pages_from_table
from tests.clustering.planted import WORDS, planted_pages


@pytest.fixture(autouse=True)
def _drop_copies_however_few_the_pages(monkeypatch):
    monkeypatch.setattr(chain, "FEW_PAGES", 0)


def distinct(texts, columns=(), **others):
    """{id: text} of the pages that a model would learn from."""
    table = pd.DataFrame({"id": list(texts), "text": list(texts.values()), **others})
    pages = pages_from_table(table, columns=list(others))
    found = pa.concat_tables(chain.Corpus(pages).training(columns).pages.collect(lambda b: b))
    return dict(zip(found["id"].to_pylist(), found["text"].to_pylist(), strict=True))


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
    found = distinct({id: f"Menu\n{text}" for id, text in expected.items()})
    assert {id: text.removeprefix("Menu\n") for id, text in found.items()} == expected
    assert n_articles == 1 or found == expected


def test_one_article_under_two_sites_menus_is_a_copy():
    pages = site("a.org", 3, "Menu A\n{}") | site("b.org", 3, "Menu B\n{}")
    pages["http://b.org/0"] = f"Menu B\na.org {WORDS[0]}"
    assert set(pages) - set(distinct(pages)) == {"http://b.org/0"}


@pytest.mark.parametrize("values", [[["a"], ["a"], ["b"], None], [[1.0, 2], [1, 2], [2, 1], None]])
def test_a_text_that_differs_in_another_view_is_no_copy(values):
    assert set(distinct(dict.fromkeys("wxyz", "rain"), ["view"], view=values)) == set("wyz")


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


def test_copies_change_no_cluster_but_count_towards_its_size():
    pages = planted_pages(200)
    flood = pages.loc[[0] * 500].assign(id=[f"~copy {n}" for n in range(500)])
    plain, flooded = (Clusterer(4).fit(table) for table in (pages, pd.concat([pages, flood])))
    assert nmi(plain.labels_, flooded.labels_[:200]) == 1
    assert set(flooded.labels_[200:]) == {flooded.labels_[0]}
    assert sorted(flooded.clusters_["size"]) == [50, 50, 50, 550]
    assert set(flooded.clusters_.name) == set(plain.clusters_.name)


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


def test_copies_that_a_small_corpus_keeps_are_not_counted_as_left_out(monkeypatch):
    monkeypatch.setattr(chain, "FEW_PAGES", 50)
    pages = pages_from_table(pd.DataFrame({"text": 3 * WORDS[:20]}))
    found = chain.Corpus(pages).training([])
    assert (found.pages.sum(len), found.counts["copies"]) == (40, 20)
