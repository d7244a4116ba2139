"""Detection of a file's format, from its name if possible and otherwise from its first bytes."""

import re

from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.sources.formats import FORMATS
from mvlib.sources.listing import InputFile
from mvlib.sources.streams import read_head

BY_SUFFIX = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes.split()}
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
    """Return the format that --format or the file's suffix gives, if any."""
    if not settings.format and file.suffix in REFUSED:
        raise MvlibError(f"{file} {REFUSED[file.suffix]}")
    return settings.format or BY_SUFFIX.get(file.suffix)


def format_of(file: InputFile, settings: InputSettings) -> str | None:
    """Return the file's format, or None for a file in a folder without pages, such as an image."""
    if name := named_format(file, settings):
        return name
    head = read_head(file.location, 1024)
    for name, kind in FORMATS.items():
        if kind.signature and re.match(kind.signature, head):
            return name
    refuse_arc(file, head)
    advice = [advice for suffixes, advice in SAVE_AS.items() if file.suffix in suffixes.split()]
    is_text = not (advice or b"\0" in head or BINARY.match(head))
    if is_text and (file.named or not file.suffix[:1].isalpha()):
        return "json" if re.match(rb'\s*(\[\s*)?\{\s*"', head) else "text"
    if file.named:
        what = advice[0] if advice else "in no format that mvlib reads. Name one with --format"
        raise MvlibError(f"{file} is {what}.")
    return None


def refuse_arc(file: InputFile, head: bytes) -> None:
    if head.startswith(b"filedesc://"):
        raise MvlibError(f"{file} {REFUSED['arc']}")
