"""A file's format: from its name where that tells, otherwise from its first bytes."""

import re

from mvlib.corpus.files import InputFile
from mvlib.corpus.streams import read_head
from mvlib.errors import MvlibError
from mvlib.settings.corpus import InputSettings

SUFFIXES = {
    "parquet": "parquet parq pq",
    "json": "json jsonl ndjson jsonlines jl",
    "csv": "csv tsv tab psv",
    "text": "txt text md markdown rst",
    "html": "html htm xhtml shtml",
    "warc": "warc wet",
    "arc": "arc",
    "wat": "wat",
}
BY_SUFFIX = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
SIGNATURES = {
    "parquet": rb"PAR1",
    "warc": rb"WARC/\d",
    "arc": rb"filedesc://",
    "html": rb"(?is)\W*(\?xml[^>]*>\W*)?(--.*?-->\W*)?(doctype (html|netscape)|html\b|head\b)",
}
SAVE_AS = {
    "xlsx xls xlsm ods numbers": "a spreadsheet. Save it as CSV",
    "zip tar tgz 7z rar xz wacz": "an archive. Unpack it, and give the folder",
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
    if not advice and b"\0" not in head and (file.named or not file.suffix[:1].isalpha()):
        return "json" if re.match(rb'\s*(\[\s*)?\{\s*"', head) else "text"
    if file.named:
        kind = advice[0] if advice else "in no format that mvlib reads. Name one with --format"
        raise MvlibError(f"{file} is {kind}.")
    return None


def _readable(file: InputFile, name: str | None) -> str | None:
    if name in REFUSED:
        raise MvlibError(f"{file} {REFUSED[name]}")
    return name
