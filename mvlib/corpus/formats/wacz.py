"""WACZ: a ZIP archive of WARC files, as Browsertrix and ArchiveWeb.page save a crawl."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from mvlib.corpus.formats import warc
from mvlib.corpus.reading import Damage, Reading, Row
from mvlib.corpus.streams import BUFFER_BYTES, decompressed

CRAWL = re.compile(r"archive/.*\.warc(\.gz|\.zst)?")


def read(reading: Reading) -> Iterator[Row]:
    numbers = itertools.count(1)
    with reading.file.location.open() as file, ZipFile(file) as archive:
        names = sorted(filter(CRAWL.fullmatch, archive.namelist()))
        if not names:
            raise Damage("it has no WARC file under archive/. If it holds WACZ files, unpack it")
        for name in names:
            member: Any = archive.open(name)
            with io.BufferedReader(member, BUFFER_BYTES) as stream:
                yield from warc.read_records(decompressed(stream), reading, numbers)
