"""Bookmark exports, as each service writes them."""

import json

import pytest

MARKS = [
    ("http://a.example/x?p=1&copy=2", "Why <script> blocks", ["home and garden", "web"]),
    ("http://b.example/", "Crème & <b>brûlée", ["baking"]),
    ("http://c.example/", "<!-- 3 < 4", ["sums"]),
]
LINKS = "\n".join(
    f'<DT><A HREF="{url}" ADD_DATE="1700000000" TAGS="{",".join(tags)}">{title}</A>'
    for url, title, tags in MARKS
)
POCKET = "\n".join(
    f'<li><a href="{url}" time_added="1700000000" tags="{",".join(tags)}">{title}</a></li>'
    for url, title, tags in MARKS
)
FIREFOX = [
    {"type": "text/x-moz-place", "uri": url, "title": title, "tags": ",".join(tags)}
    for url, title, tags in MARKS
]
KARAKEEP = [
    {
        "createdAt": 1,
        "title": title,
        "tags": tags,
        "content": {"type": "link", "url": url},
        "note": None,
    }
    for url, title, tags in MARKS
]


def firefox_folder(children):
    return {"type": "text/x-moz-place-container", "title": "Folder", "children": children}


EXPORTS = {
    "netscape.html": f"<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<DL><p>\n{LINKS}\n</DL><p>",
    "no_doctype.html": f"<H1>Bookmarks</H1>\n<DL><p>\n{LINKS}\n</DL><p>",
    "ril_export.html": f"<!DOCTYPE html><title>Pocket Export</title><ul>\n{POCKET}\n</ul>",
    "firefox.json": json.dumps(firefox_folder([FIREFOX[0], firefox_folder(FIREFOX[1:])])),
    "karakeep.json": json.dumps({"bookmarks": KARAKEEP}, indent=2),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", EXPORTS)
def test_bookmarks_are_pages_and_markup_in_them_is_text(ingest, write, name, encoding):
    result = ingest(write(name, EXPORTS[name].encode(encoding)))
    assert [(url, result.texts[url], result.tags[url]) for url in sorted(result.pages)] == MARKS


@pytest.mark.parametrize("name", EXPORTS)
def test_bookmarks_tag_other_pages(ingest, write, name):
    pages = write("pages.csv", "url,text\n" + "\n".join(f"{url},words" for url, *_ in MARKS))
    result = ingest(pages, "--tags", write(name, EXPORTS[name]))
    assert result.tags == {url: tags for url, _, tags in MARKS}


def test_chromes_own_file_is_read(ingest, write):
    marks = [{"type": "url", "name": title, "url": url} for url, title, _ in MARKS]
    folder = {"type": "folder", "name": "Bar", "children": [marks[0], {"children": marks[1:]}]}
    file = write("Bookmarks", json.dumps({"checksum": "0", "roots": {"bookmark_bar": folder}}))
    assert ingest(file).texts == {url: title for url, title, _ in MARKS}


def test_markup_in_a_note_is_text(ingest, write):
    export = EXPORTS["netscape.html"].replace("blocks</A>", "blocks</A>\n<DD>Use <textarea> here")
    texts = ingest(write("a.html", export)).texts
    assert (len(texts), texts[MARKS[0][0]]) == (3, "Why <script> blocks\nUse <textarea> here")


def test_a_page_with_a_list_of_links_is_one_page(ingest, write):
    links = "".join(f'<li><a href="{url}">A link</a></li>' for url, *_ in MARKS)
    assert list(ingest(write("a.html", f"<title>Links</title><ul>{links}</ul>")).pages) == [
        "a.html"
    ]
