"""Markup, links and placeholders: what a cell may hold besides its words."""

import html
import re
from contextlib import suppress
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.features.views import CLEANED
from mvlib.sources.formats.html import Oversized, text_of
from mvlib.utils.arrow import is_string, rows_matching, with_column, with_rewritten, with_rows
from mvlib.utils.packing import stored

# A lone <div> is a text about HTML. Markup closes a tag, breaks a line or gives an attribute.
_TAG = r"</[a-z][\w:]*>|<[bh]r ?/?>|<[a-z][a-z0-9]*\s+[\w-]+=[^<>]*>|<!-- wp:"
OPENING, CLOSING = re.compile(r"<([A-Za-z][\w:]*)([^<>]*>)?"), re.compile(r"</([\w:]+)")
NEVER_CLOSED = {"br", "hr", "p", "li", "td", "tr"}
# Left open, these would hide the rest of the text.
HIDING = {"script", "style", "title", "textarea", "noscript", "iframe", "select", "svg", "template"}
_ENTITY = r"&(?:[a-z][a-z0-9]{1,8}|#[0-9]{1,7}|#x[0-9a-f]{1,6});"
TAG, ENTITY = (re.compile(pattern, re.IGNORECASE) for pattern in (_TAG, _ENTITY))
WHOLE_PAGE = re.compile(r"<!doctype html|<html[\s>]", re.IGNORECASE)

# An address ends with ASCII, since Chinese goes on without a space.
_PATH = r"[!#-&*-;=?-Z_a-z~]*"
_DOMAINS = "com?|org|edu|gov|info|io|ly|be|me|gl|uk|de|fr|es|it|nl|pl|br|ru|jp|cn"  # not ASP.NET/C#
LINK = rf"\b(?:(?:https?|ftp)://|www\.[a-z0-9]|(?:[a-z0-9-]+\.)+(?:{_DOMAINS})/){_PATH}"
# WordPress's shortcodes, and BBCode.
_CODES = r"url|img|quote|code|color|size|list|caption|gallery|embed|(?:vc|et_pb)_\w+"
SHORTCODE = rf"\[/?(?:{_CODES})(?:(?: \w+)?=[^\[\]]*)?\]"
_MISSING = "abstract|description|summary|title|subject|text|content"
_NOTHING = rf"no (?:{_MISSING})(?: (?:is )?(?:available|provided|given|found))?|n/a|null|nan"
PLACEHOLDER = rf"\[(?:removed|deleted)[a-z ]{{0,20}}\]|(?m:^[\[(<]?(?:{_NOTHING})\.?[\])>]?\s*$)"
NOISE = f"(?i){LINK}|{SHORTCODE}|{PLACEHOLDER}"


@stored
class Markup:
    """The step that reduces HTML to its text, and removes links and placeholders."""

    counted_as: ClassVar = "pages_with_markup"
    all_text: bool = False  # whether a whole web page in a cell keeps its menus
    views: tuple[str, ...] = ()  # further columns, which get the same treatment if they are text

    def __call__(self, pages: pa.Table) -> pa.Table:
        for name in self.views:
            if name in pages.column_names and is_string(pages[name].type):
                pages = pages.append_column(CLEANED + name, self.plain(pages[name]))
        return with_column(pages, "text", self.plain(pages["text"]))

    def plain(self, texts: Any) -> Any:
        rows = rows_matching(texts, f"(?i){_TAG}|{_ENTITY}|{NOISE}")
        marked = texts.take(rows)
        marked = with_rewritten(marked, rows_matching(marked, f"(?i){_TAG}|{_ENTITY}"), self._parse)
        return with_rows(texts, rows, pc.replace_substring_regex(marked, NOISE, " "))

    def _parse(self, text: str) -> str:
        if not TAG.search(text):
            # Only with its semicolon, or the "&copy" of an address would be a sign.
            text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        if not TAG.search(text):  # feeds escape their markup, so there may be some by now
            return text
        with suppress(Oversized):
            if start := WHOLE_PAGE.search(text):
                return text[: start.start()] + text_of(text[start.start() :], self.all_text)
            return text_of(f"<pre>{_escape_mentions(text)}", all_text=True)  # lines matter
        return text


def _escape_mentions(text: str) -> str:
    """Escape what only looks like a tag, such as a<b or a mention of <script>."""
    closed = NEVER_CLOSED.union(map(str.lower, CLOSING.findall(text)))

    def escape(opening: re.Match[str]) -> str:
        name, rest = opening[1].lower(), opening[2]
        is_tag = rest and (
            name in closed or (name not in HIDING and rest[0].isspace() and "=" in rest)
        )
        return opening[0] if is_tag else "&lt;" + opening[0][1:]

    return OPENING.sub(escape, text)
