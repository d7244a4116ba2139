"""The common form of per-page tables."""

from collections.abc import Sequence

import pyarrow as pa

from mvlib.corpus.columns import KEPT_PREFIX


def with_kept(pages: pa.Table, results: pa.Table, kept: Sequence[str]) -> pa.Table:
    """The id, the results, then the user's kept columns; as `input_NAME` where names clash."""
    table = results.add_column(0, "id", pages["id"])
    for name in kept:
        clashes = name in results.column_names
        table = table.append_column(KEPT_PREFIX + name if clashes else name, pages[name])
    return table
