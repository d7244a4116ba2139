"""Rows that share an id."""

import random

import pandas as pd
import pytest

from mvlib.engine import keys
from tests.sources.crawls import response


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.fixture
def many_blocks(monkeypatch):
    monkeypatch.setattr(keys, "SMALL_BLOCK_BYTES", 20)


def test_files_that_each_number_their_rows_keep_them_all(ingest, write):
    texts = {f"{name} {n}" for name in "abc" for n in range(50)}
    for name in "abc":
        file = write(f"in/{name}.csv", table("id,text", ((n, f"{name} {n}") for n in range(50))))
    result = ingest(file.parent)
    assert set(result.texts.values()) == texts
    assert all(id.split("#")[0] == text.split()[1] for id, text in result.texts.items())
    assert result.metrics["pages_with_shared_id"] == 150


def test_reviews_of_one_product_are_not_versions_of_one_page(ingest, write):
    rows = [
        (f"http://shop/{n % 3}", f"review {n}", f"2024-01-{n + 1:02}", f"2024-06-01T00:00:{n:02}")
        for n in range(30)
    ]
    assert len(ingest(write("a.csv", table("url,review,date,crawled_at", rows))).pages) == 30


def test_crawl_times_show_a_recrawl(ingest, write):
    rows = [("http://a/", "old and long", "2024-01-01"), ("http://a/", "new", "2024-02-01")]
    result = ingest(write("a.csv", table("url,text,crawl_date", rows)))
    assert result.texts == {"http://a/": "new"}


@pytest.mark.parametrize("flags", [[], ["--id-column", "id"]])
@pytest.mark.parametrize("id", ["NULL", "\\N", "#N/A", "1.23457E+18", ""])
def test_a_placeholder_is_no_id(ingest, write, id, flags):
    file = write("a.csv", table("id,text", [(id, "one"), (id, "two"), ("nan", "three")]))
    assert ingest(file, *flags).texts == {"a.csv:2": "one", "a.csv:3": "two", "nan": "three"}


def test_monthly_crawls_count_their_recaptures_or_keep_them(ingest, write):
    for month in 1, 2, 3:
        date = f"2024-0{month}-01T00:00:00Z"
        pages = (response(f"http://a/{n}", f"page {n} in {month}", date=date) for n in range(20))
        folder = write(f"in/{month}.warc", b"".join(pages)).parent
    latest = ingest(folder)
    assert set(latest.texts.values()) == {f"page {n} in 3" for n in range(20)}
    assert "Repeated id, earlier capture 40" in " ".join(latest.summary.split())
    assert len(ingest(folder, "--id-column", "none").pages) == 60


@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("seed", range(5))
def test_each_distinct_row_is_one_page_however_rows_are_filed(ingest, write, tmp_path, seed):
    draw = random.Random(seed)
    rows = [(draw.randrange(40), f"text {draw.randrange(4)}") for _ in range(120)]
    whole = ingest(write("whole.csv", table("id,text", rows)))
    assert sorted((int(id.split("#")[0]), text) for id, text in whole.texts.items()) == sorted(
        set(rows)
    )
    draw.shuffle(rows)
    for part in range(3):
        write(f"in/{part}.csv", table("id,text", rows[part::3]))
    assert list(ingest(tmp_path / "in").texts.items()) == list(whole.texts.items())
    assert ingest(whole.folder, tmp_path / "in").texts == whole.texts


@pytest.mark.usefixtures("many_blocks")
def test_rows_that_shared_an_id_get_their_tags_and_their_own_results(mvlib, ingest, write):
    rows = [
        (f"http://shop/{n % 2}#reviews", ["pears plums", "cars vans"][n % 4 // 2] + f" {n}")
        for n in range(40)
    ]
    file, tags = write("a.csv", table("url,review", rows)), write("t.csv", "url,tag\nshop/1,odd")
    for id, found in ingest(file, "--tags", tags).tags.items():
        assert found == (["odd"] if id.startswith("http://shop/1") else None)
    mvlib("cluster", file, "-k", 2, "--export", export := file.with_name("rows.csv"))
    exported = pd.read_csv(export)
    assert list(zip(exported.url, exported.review, strict=True)) == rows
    assert exported.groupby(exported.review.str[0]).cluster.nunique().tolist() == [1, 1]
    assert exported.cluster.nunique() == 2


def test_a_fragment_counts_where_it_tells_pages_apart(ingest, write):
    urls = ["http://x.example/app#/a", "http://x.example/app#/b", "http://x.example/doc"]
    pages = write("a.csv", table("url,text", zip(urls, "abc", strict=True)))
    tags = write("tags.csv", "url,tag\nx.example/app#/a,first\nx.example/doc#top,third")
    found = ingest(pages, "--tags", tags).tags
    assert [found[url] for url in urls] == [["first"], None, ["third"]]
