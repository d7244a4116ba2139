"""Bookmark exports. Each file is one user's, and a bookmark's title and note are its text."""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from mvlib.sources.formats.context import Damage, ReadContext, Row
from mvlib.sources.records import DOCUMENT, DOCUMENT_ID
from mvlib.sources.streams import MAX_RECORD_CHARACTERS, TOO_LONG

NOT_A_PAGE = "bookmark of a script or a search"
SIGNATURE = re.compile(
    rb"(?i)<!DOCTYPE\s+NETSCAPE-Bookmark-file|<title>(Pocket|Instapaper):? Export"
    rb"|<dt>\s*<(a|h3)\s[^>]*\s(add_date|tags)=|<li>\s*<a\s[^>]*\stime_added="
)
# Services leave markup in titles and notes unescaped, so an HTML parser would obey a <script>.
ENTRY = {tag: re.compile(rf"(?i)<{tag}>\s*(?=<a\s|<h3[\s>])") for tag in ("dt", "li")}
LINK = re.compile(r"""(?is)<a\s((?:[^>"']|"[^"]*"|'[^']*')*+|[^>]*)>(.*)""")
ATTRIBUTE = re.compile(r"""([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
NOTE = re.compile(r"(?i)</a>\s*(?:</dt>\s*)?<dd>")
# The closing of a note or a list, or the opening of the next list, up to the entry's end.
AFTER_NOTE = re.compile(r"(?i)(?:</?(?:dl|dd|dt|p|hr|body|html)>\s*)+")
ENTITY = re.compile(r"&#?\w+;")  # without its semicolon, &copy is part of a URL
FIREFOX_FOLDER = "text/x-moz-place-container"


class Bookmark(NamedTuple):
    url: Any
    title: Any
    note: Any
    tags: Any

    def cells(self, context: ReadContext) -> dict[str, Any] | None:
        """Return the bookmark as a record, or count it and return None if it is no page."""
        if str(self.url).startswith(("place:", "javascript:")):
            context.pass_over(NOT_A_PAGE)
            return None
        pieces = (str(piece or "").strip() for piece in (self.title, self.note))
        text, user = "\n".join(filter(None, pieces)), str(context.file)
        return {DOCUMENT_ID: self.url, DOCUMENT: text, "tags": self.tags, "user": user}


def read(context: ReadContext) -> Iterator[Row]:
    """Read Netscape's format, which most browsers and services export, or Pocket's list."""
    with context.text() as text:
        page = text.read(MAX_RECORD_CHARACTERS)
    if len(page) >= MAX_RECORD_CHARACTERS:
        raise Damage(TOO_LONG)
    context.check_decoded(page, 1)
    entries = ENTRY["dt"].split(page)[1:] or ENTRY["li"].split(page)[1:]
    for number, link in enumerate(filter(None, map(LINK.match, entries)), 1):
        if cells := _of_link(*link.groups()).cells(context):
            yield Row(number, cells, len(cells[DOCUMENT]))


def of_record(record: dict[str, Any]) -> Bookmark | None:
    """Recognise a JSON record of Pinboard, where `description` is the title, or of Karakeep."""
    tags, content = record.get("tags"), record.get("content")
    if "href" in record and "extended" in record:
        tags = tags.split() if isinstance(tags, str) else tags
        return Bookmark(record["href"], record.get("description"), record["extended"], tags)
    if "createdAt" in record and "note" in record and isinstance(content, dict):
        note = "\n".join(map(str, filter(None, [content.get("text"), record["note"]])))
        return Bookmark(content.get("url"), record.get("title"), note, tags)
    return None


def of_tree(whole: dict[str, Any]) -> list[Bookmark] | None:
    """Recognise a JSON backup of Firefox or Chrome, whose folders nest to any depth."""
    if whole.get("type") == FIREFOX_FOLDER:
        return list(_below([whole]))
    if isinstance(roots := whole.get("roots"), dict) and "bookmark_bar" in roots:
        return list(_below(list(roots.values())))
    return None


def _below(nodes: list[Any]) -> Iterator[Bookmark]:
    for node in nodes:
        if isinstance(node, dict):
            if url := node.get("uri") or node.get("url"):
                title, tags = node.get("title") or node.get("name"), str(node.get("tags") or "")
                yield Bookmark(url, title, None, tags.split(","))
            yield from _below(node.get("children") or [])


def _of_link(attributes: str, rest: str) -> Bookmark:
    found = ATTRIBUTE.findall(attributes)
    given = {name.lower(): _unescaped("".join(value)) for name, *value in found}
    title, *notes = NOTE.split(rest, maxsplit=1)
    if not notes:
        title = "</a>".join(re.split("(?i)</a>", title)[:-1]) or re.sub("(?is)</a>.*", "", title)
    note = "".join(notes).strip()
    end = next((end.start() for end in AFTER_NOTE.finditer(note) if end.end() == len(note)), None)
    note = _unescaped(note[:end]) or given.get("description", "")
    url, tags = given.get("href", "").strip(), given.get("tags", "").split(",")
    return Bookmark(url or None, _unescaped(title), note, tags)


def _unescaped(text: str) -> str:
    return ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
