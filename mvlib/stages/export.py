"""`--export FILE.csv`: the user's own rows with their results, for a spreadsheet."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from mvlib.corpus.pages import Pages
from mvlib.engine import Shards
from mvlib.settings.corpus import ExportSettings
from mvlib.stages.job import Job


def check_export(job: Job, settings: ExportSettings, inputs: Sequence[str] = ()) -> None:
    """Refuse, before the work, an export that would destroy a file. `inputs`: the INPUT paths."""


def write_export(
    job: Job,
    settings: ExportSettings,
    shards: Shards[Any],
    tabulate: Callable[..., pa.Table],
    *shared: Any,
    pages: Pages | None = None,
) -> None:
    """Write the CSV file, if one was asked for.

    `tabulate(block, *shared)` gives a row per item, with an `id` column. Pass `pages` whenever
    the items are pages: the file then has the input's own rows, columns and order, followed by
    the result columns.
    """
