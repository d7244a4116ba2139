"""WACZ: a ZIP archive of WARC files, as Browsertrix and ArchiveWeb.page save a crawl."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from mvlib.sources.formats import warc
from mvlib.sources.formats.context import Damage, ReadContext, Row
from mvlib.sources.streams import BUFFER_BYTES, decompressed

CRAWL = re.compile(r"archive/.*\.warc(\.gz|\.zst)?")


def read(context: ReadContext) -> Iterator[Row]:
    numbers = itertools.count(1)
    with context.file.location.open() as file, ZipFile(file) as archive:
        names = sorted(filter(CRAWL.fullmatch, archive.namelist()))
        if not names:
            raise Damage("it has no WARC file under archive/. If it holds WACZ files, unpack it")
        for name in names:
            member: Any = archive.open(name)
            with io.BufferedReader(member, BUFFER_BYTES) as stream:
                yield from warc.read_records(decompressed(stream), context, numbers)
