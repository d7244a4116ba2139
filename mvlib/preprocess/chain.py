"""The preprocessing chain, which is fitted once to a corpus and saved with each model of it."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.features.views import CLEANED
from mvlib.text.segmentation import segment
from mvlib.utils.arrow import with_column
from mvlib.utils.packing import stored

_CHANGED = "mvlib:changed:"  # with a step's `counted_as`, a column that marks the pages it changed

# A step is a `stored` class that maps a table of pages to another, row for row.
Step = Callable[[pa.Table], pa.Table]


@stored
class Segmenter:
    """The step that separates the words of Chinese, Japanese, Thai and the like."""

    def __call__(self, pages: pa.Table) -> pa.Table:
        for name in pages.column_names:
            if name == "text" or name.startswith(CLEANED):
                pages = with_column(pages, name, segment(pages[name]))
        return pages


@stored
class Preprocessor:
    """The fitted steps, which treat new pages as those of the fit were treated."""

    steps: tuple[Step, ...] = ()

    def __call__(self, pages: pa.Table) -> pa.Table:
        for step in self.steps:
            before, pages = pages, step(pages)
            if name := getattr(step, "counted_as", None):
                is_changed = pc.not_equal(before["text"], pages["text"])
                pages = pages.append_column(_CHANGED + name, is_changed)
        return pages


def count_changed(cleaned: pa.Table) -> dict[str, int]:
    """Count the pages that each step changed, by its `counted_as`."""
    marks = [name for name in cleaned.column_names if name.startswith(_CHANGED)]
    return {name.removeprefix(_CHANGED): int(cleaned[name].to_numpy().sum()) for name in marks}
