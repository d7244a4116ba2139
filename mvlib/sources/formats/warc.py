"""WARC and WET files. Each record is checked to be complete before FastWARC parses it.

FastWARC's own iterator takes most truncated files for complete ones.
"""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Literal

from fastwarc.warc import HeaderMap, WarcRecord, WarcRecordType

from mvlib.sources.detect import BINARY, refuse_arc
from mvlib.sources.formats import HTML_START, html
from mvlib.sources.formats.context import Damage, ReadContext, Row
from mvlib.sources.read_stats import OVERSIZED, UNDECODABLE
from mvlib.sources.records import DOCUMENT, DOCUMENT_ID
from mvlib.sources.streams import BUFFER_BYTES
from mvlib.text.language import LANGUAGE

MAX_HEADER_BYTES = 2**16
MAX_BLOCK_BYTES = html.MAX_PAGE_BYTES + MAX_HEADER_BYTES
CONTENT_LENGTH = re.compile(rb"^content-length:\s*(\d+)", re.IGNORECASE | re.MULTILINE)
CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
LINE_ENDS = (b"\r\n", b"\n")
WITH_CONTENT = (WarcRecordType.response, WarcRecordType.resource, WarcRecordType.conversion)
HTML_TYPES = ("text/html", "application/xhtml+xml")
UNKNOWN_TYPES = ("", "application/octet-stream", "binary/octet-stream")
HEADER_COLUMNS = {"warc_date": "WARC-Date", LANGUAGE: "WARC-Identified-Content-Language"}
NOT_TEXT = "neither HTML nor text"
# Crawlers' logs and screenshots, and what sites say to crawlers.
ABOUT_THE_CRAWL = re.compile(r"^(metadata|urn|dns):|/robots\.txt$")


class NoPage(Exception):
    """A record that is undamaged, but is not a page."""


def read(context: ReadContext) -> Iterator[Row]:
    with context.bytes() as stream:
        yield from read_records(stream, context, itertools.count(1))


def read_records(
    stream: io.BufferedReader, context: ReadContext, numbers: Iterator[int]
) -> Iterator[Row]:
    context.unit = "record"
    refuse_arc(context.file, stream.peek())
    for number, raw in _frames(stream, numbers):
        record = _parse(raw)
        url = _field(record.headers, "WARC-Target-URI").strip("<>")  # wget adds the brackets
        try:
            text = _text_of(record, url, raw, context.settings.all_text)
        except NoPage as reason:
            context.pass_over(str(reason))
        except html.Oversized as fault:
            context.reject(number, OVERSIZED, f"{url}, {fault}")
        except (OSError, ValueError) as fault:
            context.reject(number, UNDECODABLE, f"{url}, {fault}")
        else:
            cells = {name: record.headers.get(header) for name, header in HEADER_COLUMNS.items()}
            yield Row(number, {DOCUMENT_ID: url, DOCUMENT: text} | cells, len(text))


def _frames(stream: io.BufferedReader, numbers: Iterator[int]) -> Iterator[tuple[int, bytes]]:
    """Yield (number, header and block) of each record. An oversized block is truncated."""
    for number in numbers:
        while (line := stream.readline(MAX_HEADER_BYTES)) in LINE_ENDS:
            pass
        if not line:
            if number == 1:
                raise Damage("it is empty")
            return
        if not line.startswith(b"WARC/"):
            raise Damage(f"a record should start with WARC/, not {line[:20]!r}", number)
        header = line
        while line and line not in LINE_ENDS and len(header) < MAX_HEADER_BYTES:
            header += (line := stream.readline(MAX_HEADER_BYTES))
        if line not in LINE_ENDS or not (length := CONTENT_LENGTH.search(header)):
            raise Damage("its header is cut short or has no Content-Length", number)
        block = stream.read(min(int(length[1]), MAX_BLOCK_BYTES))
        unread = int(length[1]) - len(block)
        while unread and (skipped := len(stream.read(min(unread, BUFFER_BYTES)))):
            unread -= skipped
        if unread or stream.readline(2) not in LINE_ENDS or stream.readline(2) not in LINE_ENDS:
            raise Damage("the file is cut short, or the record's Content-Length is wrong", number)
        yield number, header + block


def _parse(raw: bytes) -> WarcRecord:
    # From a stream, since `WarcRecord.from_bytes` would later unpack a body of any size at once.
    return WarcRecord.from_reader(io.BytesIO(raw))


def _text_of(record: WarcRecord, url: str, raw: bytes, all_text: bool) -> str:
    if record.record_type not in WITH_CONTENT:
        raise NoPage(f"{_field(record.headers, 'WARC-Type').lower()} record")
    if ABOUT_THE_CRAWL.search(url):
        raise NoPage("crawler's own record")
    content_type = _field(record.headers, "Content-Type")
    if is_http := content_type.startswith("application/http"):
        record.parse_http(auto_decode="none", quirks_mode=True, max_header_len=MAX_HEADER_BYTES)
        status = record.http_headers.status_code or 0
        if status // 100 != 2 or status == 204:
            raise NoPage(f"HTTP status {status}")
        content_type = _field(record.http_headers, "Content-Type")
    media_type = _media_type(content_type, _field(record.headers, "WARC-Identified-Payload-Type"))
    if media_type not in (*HTML_TYPES, "text/plain", *UNKNOWN_TYPES):
        raise NoPage(NOT_TEXT)
    if media_type in UNKNOWN_TYPES and record.content_length > MAX_BLOCK_BYTES:
        raise NoPage(NOT_TEXT)
    if record.content_length > MAX_BLOCK_BYTES:
        raise html.Oversized(f"{record.content_length:,} bytes")
    try:
        body = _body_of(record, raw) if is_http else record.reader.read()
    except ValueError:
        if media_type not in UNKNOWN_TYPES:
            raise
        body = b""
    is_unknown = media_type in UNKNOWN_TYPES and not re.match(HTML_START, body[:1024])
    if is_unknown or BINARY.match(body):
        raise NoPage(NOT_TEXT)
    charset = CHARSET.search(content_type)
    content = html.decode(body, charset[1] if charset else "")
    return content.strip() if media_type == "text/plain" else html.text_of(content, all_text)


def _media_type(served: str, identified: str) -> str:
    """Prefer what the crawler found in the content. It may take a scrap of HTML for other text."""
    served, identified = (kind.partition(";")[0].strip().lower() for kind in (served, identified))
    is_vague = not identified or (served in HTML_TYPES and identified[:5] == "text/")
    return served if is_vague else identified


def _body_of(record: WarcRecord, raw: bytes) -> bytes:
    """Return the decoded HTTP body. Some crawlers decode it, yet keep the encoding headers."""
    headers = record.http_headers
    if "Transfer-Encoding" not in headers and "Content-Encoding" not in headers:
        return record.reader.read()
    layers: Literal["all", "content", "transfer"]
    for layers in ("all", "content", "transfer"):
        try:
            attempt = _parse(raw)
            attempt.parse_http(layers, MAX_HEADER_BYTES, quirks_mode=True)
            body = attempt.reader.read(html.MAX_PAGE_BYTES + 1)
        except (OSError, ValueError):
            continue
        if body and (layers == "all" or _is_text(body)):
            return body
    if not _is_text(body := record.reader.read()):
        raise ValueError("its chunking or compression is broken")
    return body


def _field(headers: HeaderMap, name: str) -> str:
    return headers.get(name) or ""


def _is_text(body: bytes) -> bool:
    return not re.search(rb"[\x00-\x08\x0e-\x1a]", body[:1024])
