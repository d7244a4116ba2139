"""A file's format: from its name where that tells, otherwise from its first bytes."""

import re

from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources.listing import InputFile
from mvlib.sources.streams import read_head

SUFFIXES = {
    "parquet": "parquet parq pq",
    "json": "json jsonl ndjson jsonlines jl",
    "csv": "csv tsv tab psv",
    "workbook": "xlsx xlsm xlsb xls ods",
    "arrow": "arrow arrows feather",
    "text": "txt text md markdown rst",
    "html": "html htm xhtml shtml",
    "warc": "warc wet",
    "wacz": "wacz",
    "arc": "arc",
    "wat": "wat",
}
BY_SUFFIX = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
SIGNATURES = {
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1",
    "warc": rb"WARC/\d",
    "arc": rb"filedesc://",
    "html": rb"(?is)\W*(\?xml[^>]*>\W*)?(--.*?-->\W*)?(doctype (html|netscape)|html\b|head\b)",
}
# PDF, images and Office files, which servers and downloads often pass off as HTML or text.
BINARY = re.compile(
    rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|PK\x03\x04|\xd0\xcf\x11\xe0"
)
SAVE_AS = {
    "numbers": "a Numbers spreadsheet. Export it as CSV or for Excel",
    "zip tar tgz 7z rar": "an archive. Unpack it, and give the folder",
    "pdf doc docx odt rtf epub": "a formatted document. Save it as plain text or HTML",
}
REFUSED = {
    "arc": "is an ARC file, which mvlib does not read. Convert it with `warcio recompress`.",
    "wat": "is a WAT file, which holds metadata and no text. Give the crawl's WARC or WET files.",
}


def named_format(file: InputFile, settings: InputSettings) -> str | None:
    """The format that the flag or the file's name gives."""
    return _readable(file, settings.format or BY_SUFFIX.get(file.suffix))


def format_of(file: InputFile, settings: InputSettings) -> str | None:
    """None for a file in a folder that holds no pages, such as an image or a style sheet."""
    if name := named_format(file, settings):
        return name
    head = read_head(file.location, 1024)
    for name, signature in SIGNATURES.items():
        if re.match(signature, head):
            return _readable(file, name)
    advice = [advice for suffixes, advice in SAVE_AS.items() if file.suffix in suffixes.split()]
    is_text = not (advice or b"\0" in head or BINARY.match(head))
    if is_text and (file.named or not file.suffix[:1].isalpha()):
        return "json" if re.match(rb'\s*(\[\s*)?\{\s*"', head) else "text"
    if file.named:
        kind = advice[0] if advice else "in no format that mvlib reads. Name one with --format"
        raise MvlibError(f"{file} is {kind}.")
    return None


def _readable(file: InputFile, name: str | None) -> str | None:
    if name in REFUSED:
        raise MvlibError(f"{file} {REFUSED[name]}")
    return name
