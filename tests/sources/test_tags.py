import itertools
import json

import pandas as pd
import pytest

from mvlib.sources.tag_files import url_key
from tests.blocks import page_table

PAGES = "id,url,text\n1,https://www.a.org/x/,one\n2,http://b.org,two\n3,http://c.org,three\n"
NETSCAPE = """<!DOCTYPE NETSCAPE-Bookmark-file-1>
<H1>Bookmarks</H1>
<DL><p>
<DT><A HREF="place:sort=8">Recent</A>
<DT><H3>Folder</H3><DD>About the folder
<DL><p>
<DT><A HREF="http://a.org/x" TAGS="Bees,honey pot">Bees &amp; honey</A>
<DD>A note
<DT><A HREF="http://b.org/">Bare</A>
</DL><p>
</DL>"""
PINBOARD = [{"href": "http://a.org/x", "description": "Hive", "extended": "Hm", "tags": "bees wax"}]


@pytest.mark.parametrize(
    "cell",
    [
        ["Deep  Learning", " ", "c#", None],
        "deep learning, C#",
        "deep learning;c#;",
        "deep learning|c#",
        "['deep learning', 'c#']",
        "['deep learning' 'c#']",
        '["deep learning","c#"]',
        '{"deep learning",c#}',
        "<deep learning><c#>",
        "#deep learning #c#",
        [{"name": "deep learning"}, {"name": "c#"}],
        {"deep learning": 1, "c#": 1},
    ],
    ids=str,
)
def test_tags_are_the_same_in_every_spelling(cell):
    pages = page_table(pd.DataFrame({"text": ["a", "b"], "tags": [cell, None]}))
    assert pages["tags"].to_pylist() == [["deep learning", "c#"], None]


@pytest.mark.parametrize(
    ("column", "other", "expected"),
    [
        ("tags", "art", ["new", "york"]),
        ("tags", "art,food", ["new york"]),
        ("tags", "#art #food", ["new", "york"]),
        ("tag", "art", ["new york"]),
    ],
)
def test_spaces_separate_tags_where_little_else_does(column, other, expected):
    pages = page_table(pd.DataFrame({"text": ["a", "b"], column: ["New York", other]}))
    assert pages["tags"][0].as_py() == expected


@pytest.mark.parametrize("cell", ["", " ", "[]", "NA", "NULL", [], float("nan")], ids=repr)
def test_an_empty_cell_has_no_tags(cell):
    assert page_table(pd.DataFrame({"text": ["a"], "tags": [cell]}))["tags"].to_pylist() == [None]


def test_url_keys_ignore_only_what_names_the_same_page():
    same = ["http://a.org/X?q=1", "HTTPS://WWW.A.org/X/?q=1#top", "a.org/X?q=1", "//a.org/X?q=1"]
    others = ["http://a.org/x?q=1", "http://a.org/X?q=2", "Doc#1", "Doc#2", "doc#1"]
    assert len(set(map(url_key, same))) == 1
    assert len(set(map(url_key, same + others))) == 1 + len(others)


def test_tags_of_all_users_are_pooled_with_their_counts(ingest, write):
    by_user = (
        "url,user,tag\nhttp://a.org/x,ann,Bees\na.org/x#top,ann,bees\nhttp://A.org/x,bo,bees\n"
    )
    counted = "id\ttag\tcount\n2\tnew york\t3\n9\tlost\t1\n"
    files = write("users.csv", by_user), write("counts.txt", counted)
    result = ingest(write("pages.csv", PAGES), "--tags", *files)
    assert result.tags == {"1": ["bees"] * 2, "2": ["new york"] * 3, "3": None}
    assert "2 of 3" in result.summary


def test_tags_that_match_no_page_are_an_error(refusal, write):
    tags = write("tags.csv", "url,tag\nhttp://z.org,x\n")
    assert "'z.org'" in refusal("ingest", write("pages.csv", PAGES), "--tags", tags)


def test_a_skipped_row_of_a_tag_file_is_listed(ingest, write):
    tags = write("tags.csv", "id,tag\n1,x\n2,y,z\n")
    result = ingest(write("pages.csv", PAGES), "--tags", tags, "--skip-bad", 1)
    assert [(row["source"], row["position"]) for row in result.rejected] == [(str(tags), 3)]


def test_bookmark_exports_are_tags_and_also_a_corpus(ingest, write):
    exports = write("ann.html", NETSCAPE), write("bo.json", json.dumps(PINBOARD))
    pooled = ["bees", "bees", "honey pot", "wax"]
    assert ingest(write("pages.csv", PAGES), "--tags", *exports).tags["1"] == pooled
    corpus = ingest(*exports)
    assert corpus.texts == {"http://a.org/x": "Bees & honey\nA note", "http://b.org/": "Bare"}
    assert corpus.tags == {"http://a.org/x": pooled, "http://b.org/": None}
    assert ingest(exports[1]).texts == {"http://a.org/x": "Hive\nHm"}


def test_a_rare_comma_does_not_change_how_the_other_cells_split(ingest, write):
    rows = "".join(f"{n},x,new york\n" for n in range(20))
    result = ingest(write("a.csv", f'id,text,tags\n{rows}odd,x,"a b, c"\n'))
    assert (result.tags["0"], result.tags["odd"]) == (["new", "york"], ["a", "b", "c"])
    assert "split at spaces" in result.summary


def test_a_bookmark_export_does_not_change_how_a_table_splits(ingest, write):
    tags = ingest(write("a.csv", "id,text,tags\n1,x,a b\n"), write("ann.html", NETSCAPE)).tags
    assert (tags["1"], tags["http://a.org/x"]) == (["a", "b"], ["bees", "honey pot"])


@pytest.mark.parametrize("key", ["page_id", "sku"])
def test_a_tag_table_joins_on_the_column_that_names_the_page(ingest, write, key):
    pages = write("pages.csv", "sku,text\n1,a\n2,b\n")
    tags = write("tags.csv", f"id,{key},tag\n1,2,x\n")
    assert ingest(pages, "--id-column", "sku", "--tags", tags).tags == {"1": None, "2": ["x"]}


def test_the_tags_of_a_row_that_loses_its_id_are_split_like_the_others(ingest, write):
    file = write(
        "a.csv", "url,text,tags,crawl_date\nu,old,python web,2024-01-01\nu,new,,2024-02-01\n"
    )
    assert ingest(file).tags == {"u": ["python", "web"]}


def test_a_list_of_tags_is_not_split_for_the_row_that_it_replaces(ingest, write):
    write("in/a.csv", "url,text,tags,crawl_date\nu,old,python web,2024-01-01\n")
    newer = '{"url": "u", "text": "new", "tags": ["deep learning"], "crawl_date": "2024-02-01"}'
    assert ingest(write("in/b.jsonl", newer).parent).tags == {"u": ["deep learning"]}


@pytest.mark.parametrize("last", ["road bikes|gear", "road bikes"])
def test_tags_of_several_words_stay_whole_though_most_rows_have_one(ingest, write, last):
    cells = [*["home garden", "machine learning", "new york", "baking"] * 20, last]
    file = write("a.csv", "id,text,tags\n" + "".join(f"{n},a,{c}\n" for n, c in enumerate(cells)))
    assert ingest(file).tags["0"] == ["home garden"]


def test_a_joining_word_shows_phrases_in_a_small_file(ingest, write):
    file = write("a.csv", "id,text,tags\n1,a,home and garden\n2,b,road bikes\n3,c,food")
    assert ingest(file).tags == {"1": ["home and garden"], "2": ["road bikes"], "3": ["food"]}


def test_words_that_recombine_are_separate_tags(ingest, write):
    cells = [" ".join(pair) for pair in itertools.permutations(["web", "python", "css"], 2)] * 20
    file = write("a.csv", "id,text,tags\n" + "".join(f"{n},a,{c}\n" for n, c in enumerate(cells)))
    assert ingest(file).tags["0"] == ["web", "python"]
