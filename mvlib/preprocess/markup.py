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
_ELEMENTS = "[abipsu]|h[1-6]|div|span|font|em|strong|code|pre|[ou]l|li|t[dr]|table|blockquote|html"
_TAG = rf"</(?:{_ELEMENTS}|o:p)>|<[bh]r ?/?>|<(?:{_ELEMENTS}|img)\s+[\w-]+=[^<>]*>|<!-- wp:"
_ENTITY = r"&(?:[a-z][a-z0-9]{1,8}|#[0-9]{1,7}|#x[0-9a-f]{1,6});"
TAG, ENTITY = (re.compile(pattern, re.IGNORECASE) for pattern in (_TAG, _ENTITY))
WHOLE_PAGE = re.compile(r"<!doctype html|<html[\s>]", re.IGNORECASE)

# An address ends with ASCII, since Chinese goes on without a space.
_PATH = r"[!#-&*-;=?-Z_a-z~]*"
LINK = rf"\b(?:(?:https?|ftp)://|www\.[a-z0-9]|(?:[a-z0-9-]+\.)+(?:com?|org|net|ly|be|me)/){_PATH}"
# WordPress's shortcodes, and BBCode.
_CODES = "[biu]|url|img|quote|code|color|size|list|caption|gallery|embed|(?:vc|et_pb)_\\w+"
SHORTCODE = rf"\[/?(?:{_CODES})(?:[= ][^\[\]]*)?\]"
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
            return text_of(f"<pre>{text}", all_text=True)  # lines are titles, and boilerplate
        return text
