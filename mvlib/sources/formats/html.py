"""HTML files, each read as its title and its main content without boilerplate."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding, map_encoding_to_html5
from resiliparse.parse.html import HTMLTree
from resiliparse.parse.html.exception import HTMLParserException

from mvlib.sources.detect import BINARY
from mvlib.sources.formats import bookmarks
from mvlib.sources.formats.context import ReadContext, Row
from mvlib.sources.read_stats import OTHER_TYPE, OVERSIZED
from mvlib.sources.records import DOCUMENT

MAX_PAGE_BYTES = 2**24  # Common Crawl cuts pages at 5 MiB
MAX_TAGS = 2**20
# Parsing and extraction cost tags x depth, in time and in indentation. Inline elements cost less,
# and old pages leave thousands of them open.
BLOCKS = "div|[oud]l|table|blockquote|section|article|main|aside|nav|header|footer|center|figure"
INLINE = "span|font|[abiu]|em|strong|small"
MAX_TAGS_TIMES_DEPTH = {BLOCKS: 2**26, INLINE: 2**32}
HEAD_BYTES = 4096
# Main content this short, of a page that long, means that extraction missed it.
FEW_WORDS, MANY_WORDS = 20, 100
# Extraction leaves these out. One with this many times the text that was found holds the article.
SIDE_PARTS, ARTICLE_RATIO = "aside, form", 3
SIDE_TAG = re.compile(rf"(?<=<)(/?)(?:{SIDE_PARTS.replace(', ', '|')})\b[^<>]*", re.IGNORECASE)


class Oversized(Exception):
    """A page beyond the limits within which a task's time and memory are safe."""


def read(context: ReadContext) -> Iterator[Row]:
    with context.bytes() as stream:
        content = stream.read(MAX_PAGE_BYTES + 1)
    is_for_tags = not context.columns.text
    if is_for_tags or bookmarks.SIGNATURE.search(content[:HEAD_BYTES].replace(b"\0", b"")):
        yield from bookmarks.read(context)
        return
    if BINARY.match(content):
        context.reject(None, OTHER_TYPE)
        return
    try:
        text = text_of(decode(content), context.settings.all_text)
    except Oversized as fault:
        context.reject(None, OVERSIZED, str(fault))
    else:
        yield Row(None, {DOCUMENT: text}, len(text))


def decode(content: bytes, charset: str = "") -> str:
    """Decode a page as UTF-8, or else by the server's `charset` or a detected encoding."""
    if len(content) > MAX_PAGE_BYTES:
        raise Oversized(f"over {MAX_PAGE_BYTES >> 20} MiB")
    detected = (detect_encoding(content, from_html_meta=meta) for meta in (True, False))
    others: Any = itertools.chain([map_encoding_to_html5(charset)], detected)
    # Servers declare anything, but text in other encodings is hardly ever valid UTF-8.
    return bytes_to_str(content, "utf-8", "replace", others)


def text_of(html: str, all_text: bool) -> str:
    _check_nesting(html)
    try:
        tree = HTMLTree.parse(html)
    except HTMLParserException:  # any text is valid HTML, so this is a failed allocation
        raise Oversized("its tree does not fit in memory") from None
    text = _extract(tree, main_content=not all_text)
    if not all_text:
        text = _with_side_parts(tree, text)
    if not all_text and len(text.split(maxsplit=FEW_WORDS)) < FEW_WORDS:
        everything = _extract(tree, main_content=False)
        if not text or len(everything.split(maxsplit=MANY_WORDS)) >= MANY_WORDS:
            text = everything
    title = (tree.title or "").strip()
    return text if text.partition("\n")[0] == title else f"{title}\n{text}".strip()


def _with_side_parts(tree: Any, text: str) -> str:
    """Extract again with <aside> and <form> as plain blocks, if they hold most of the prose."""
    least = ARTICLE_RATIO * len(text)
    parts = tree.document.query_selector_all(f":is({SIDE_PARTS}):not([hidden]) p")
    if sum(len(part.text) for part in parts) <= least:
        return text
    whole = _extract(HTMLTree.parse(SIDE_TAG.sub(r"\1div", tree.document.html)), main_content=True)
    return whole if len(whole) > least else text


def _extract(tree: HTMLTree, main_content: bool) -> str:
    # Alt texts would be glued to their neighbours. Two tabs separate the cells of a table.
    text = extract_plain_text(tree, main_content=main_content, list_bullets=False, alt_texts=False)
    return text.replace("\t\t", "\n").strip()


def _check_nesting(html: str) -> None:
    n_tags = html.count("<")
    if n_tags > MAX_TAGS:
        raise Oversized(f"over {MAX_TAGS:,} tags")
    for names, limit in MAX_TAGS_TIMES_DEPTH.items():
        if n_tags**2 > limit:
            slashes = re.findall(rf"<(/?+)(?:{names})[\s/>]".encode(), html.encode().lower())
            levels = np.cumsum(np.r_[0, 1 - 2 * np.fromiter(map(len, slashes), int)])
            depth = int(np.max(levels - np.minimum.accumulate(levels)))
            if depth * n_tags > limit:
                raise Oversized(f"{n_tags:,} tags nested {depth:,} deep")
