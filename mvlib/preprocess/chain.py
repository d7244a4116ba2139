"""The preprocessing chain, which is fitted once to a corpus and saved with each model of it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import pyarrow as pa

from mvlib.engine import Shards
from mvlib.engine.shards import call_shared
from mvlib.preprocess.boilerplate import Boilerplate
from mvlib.preprocess.duplicates import drop_duplicates
from mvlib.sources.pages import Pages
from mvlib.utils.packing import stored

# Among fewer distinct pages, a copied one counts twice: words must recur to be terms at all.
FEW_PAGES = 50


class Step(Protocol):
    """A `stored` class that cleans a table of pages, row for row."""

    @classmethod
    def fit(cls, pages: Shards[pa.Table]) -> Self: ...

    @property
    def counts(self) -> dict[str, int]:
        """The counts of what the fit found, for metrics.json."""

    @property
    def is_identity(self) -> bool:
        """Whether it can change no page, which spares a copy of the corpus."""

    def __call__(self, pages: pa.Table) -> pa.Table: ...


STEPS: tuple[type[Step], ...] = (Boilerplate,)


@stored
class Preprocessor:
    """The fitted steps, which treat new pages as those of the fit were treated."""

    steps: tuple[Step, ...] = ()

    def __call__(self, pages: pa.Table) -> pa.Table:
        for step in self.steps:
            pages = step(pages)
        return pages


class Training(NamedTuple):
    """The cleaned pages to fit to: `Corpus.cleaned` itself, if none is a copy."""

    pages: Shards[pa.Table]
    n_copies: int
    counts: dict[str, int]  # of the whole chain


class Corpus:
    """Pages as they were read and, block for block, as models see them."""

    def __init__(self, pages: Pages) -> None:
        self.pages, self.cleaned = pages, pages.shards
        steps = []
        for step_class in () if pages.counts else STEPS:
            steps.append(step := step_class.fit(self.cleaned))
            if not step.is_identity:
                self.cleaned = self.cleaned.map(call_shared, step)
        self.preprocessor = Preprocessor(tuple(steps))
        self._training: dict[tuple[str, ...], Training] = {}

    def training(self, columns: Sequence[str]) -> Training:
        """Drop each page that equals one with a lower id, in its text and in `columns`.

        Those are what the model reads besides the text. A page that differs there, as one title
        does under other tags, tells the model something new and is no copy.
        """
        if self.pages.counts:
            return Training(self.cleaned, 0, {})
        if (compared := ("text", *columns)) not in self._training:
            self._training[compared] = self._without_copies(compared)
        return self._training[compared]

    def _without_copies(self, columns: Sequence[str]) -> Training:
        kept, n_pages = drop_duplicates(self.cleaned, columns), self.pages.n_pages
        if (n_kept := kept.sum(len)) < min(FEW_PAGES, n_pages):
            kept = drop_duplicates(self.cleaned, columns, limit=2)
            n_kept = kept.sum(len)
        counts = {name: n for step in self.preprocessor.steps for name, n in step.counts.items()}
        n_copies = n_pages - n_kept
        return Training(kept if n_copies else self.cleaned, n_copies, counts | {"copies": n_copies})
