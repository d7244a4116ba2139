"""Bookmark exports. Each file is one user's, and a bookmark's title and note are its text."""

import re
from collections.abc import Iterator
from typing import Any

from mvlib.corpus.decoding import fault_in
from mvlib.corpus.reading import MAX_RECORD_CHARACTERS, TOO_LONG, Damage, Reading, Row
from mvlib.corpus.records import DOCUMENT, DOCUMENT_ID

NETSCAPE = re.compile(rb"<!DOCTYPE\s+NETSCAPE-Bookmark-file", re.IGNORECASE)
NOT_A_PAGE = "bookmark of a script or a search"


def read(reading: Reading) -> Iterator[Row]:
    """Netscape's format, which every browser and service exports."""
    from resiliparse.parse.html import HTMLTree

    with reading.text() as text:
        html = text.read(MAX_RECORD_CHARACTERS)
    if len(html) >= MAX_RECORD_CHARACTERS:
        raise Damage(TOO_LONG)
    if fault := fault_in(html, 1):
        raise Damage(fault.cause, fault.line)
    document: Any = HTMLTree.parse(html).document
    # Iterating over the collection itself would build all of its nodes at each step.
    for number, link in enumerate(document.query_selector_all("a[href]").values(), 1):
        url = link.get_attribute("href").strip()
        if not url or url.startswith(("place:", "javascript:")):
            reading.pass_over(NOT_A_PAGE)
            continue
        note = _note_after(link.parent) or link.get_attribute("description")
        tags = (link.get_attribute("tags") or "").split(",")
        cells = _bookmark(url, link.text, note, tags, reading)
        yield Row(number, cells, len(cells[DOCUMENT]))


def pin(post: dict[str, Any], reading: Reading) -> dict[str, Any]:
    """A post of Pinboard's JSON export, where `description` is the title."""
    tags = post.get("tags")
    tags = tags.split() if isinstance(tags, str) else tags
    return post | _bookmark(post["href"], post.get("description"), post["extended"], tags, reading)


def _note_after(term: Any) -> str:
    note = term.next_element_sibling
    if note is None or note.tag != "dd":
        return ""
    return "".join(node.text or "\n" for node in note.child_nodes if node.tag != "dl")


def _bookmark(url: str, title: Any, note: Any, tags: Any, reading: Reading) -> dict[str, Any]:
    text = "\n".join(filter(None, (str(piece or "").strip() for piece in (title, note))))
    return {DOCUMENT_ID: url, DOCUMENT: text, "tags": tags, "user": str(reading.file)}
