"""One module per file format, and the table by which files are matched to them.

A new format NAME needs:
1. A module NAME.py here, whose `read(context)` yields the `Row`s or `RowBatch`es of a file and
   raises `Damage` if it cannot go on. See `context.py` for these, and `arrow.py` for an example.
2. A row in `FORMATS`. The modules are imported on demand, so they cannot register themselves.
3. Its name in `FormatName` in settings/sources.py, so that --format accepts it.

Each file is read whole by one task, unless `splits.py` knows how to cut its format.
"""

from typing import NamedTuple


class Format(NamedTuple):
    suffixes: str  # separated by spaces
    signature: bytes | None = None  # a pattern for the first bytes, if the suffix is unknown
    holds_gil: bool = False  # so that large inputs are parsed in subprocesses


HTML_START = rb"(?is)\W*(\?xml[^>]*>\W*)?(--.*?-->\W*)?(doctype (html|netscape)|html\b|head\b)"
FORMATS = {
    "parquet": Format("parquet parq pq", rb"PAR1"),
    "json": Format("json jsonl ndjson jsonlines jl"),
    "csv": Format("csv tsv tab psv"),
    "workbook": Format("xlsx xlsm xlsb xls ods"),
    "arrow": Format("arrow arrows feather", rb"ARROW1"),
    "text": Format("txt text md markdown rst"),
    "html": Format("html htm xhtml shtml", HTML_START, holds_gil=True),
    "warc": Format("warc wet", rb"WARC/\d", holds_gil=True),
    "wacz": Format("wacz", holds_gil=True),
}
