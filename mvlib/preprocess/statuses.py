"""Pages that are set aside: they keep their row, but are neither learnt from nor placed."""

import numpy as np
import pyarrow as pa

from mvlib.utils.arrow import with_column, with_rows

SET_ASIDE = "mvlib:set aside"  # a column with the reason, which becomes the page's status
ERROR_PAGE, OTHER_LANGUAGE = "error page", "other language"


def set_aside(pages: pa.Table, rows: np.ndarray, reason: str) -> pa.Table:
    """Give the pages at some sorted `rows` this reason, and empty their text."""
    texts = with_rows(pages["text"], rows, pa.repeat("", len(rows)))
    reasons = with_rows(reasons_of(pages), rows, pa.repeat(reason, len(rows)))
    return with_column(with_column(pages, "text", texts), SET_ASIDE, reasons)


def reasons_of(pages: pa.Table) -> pa.Array | pa.ChunkedArray:
    """Return why each page was set aside, or null."""
    has_any = SET_ASIDE in pages.column_names
    return pages[SET_ASIDE] if has_any else pa.nulls(len(pages), pa.string())


def is_kept(pages: pa.Table) -> np.ndarray:
    return np.asarray(reasons_of(pages).is_null())
