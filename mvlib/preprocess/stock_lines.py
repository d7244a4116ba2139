"""Stock lines: a disclaimer or a banner that many pages repeat, whatever their sites, if any."""

import re
from collections import defaultdict
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.preprocess.boilerplate import join_lines, split_lines
from mvlib.utils.arrow import with_column
from mvlib.utils.packing import stored

MIN_SHARE, MIN_PAGES = 0.03, 20  # of the sample's distinct pages
MIN_WORDS = 8  # a shorter line may be a field, such as "Category: Sports"
# The pages with a stock line say at least this many different words beside it, unless they are
# most of the corpus. With fewer, they are a flood of spam, and the line is what gives them away.
MIN_OTHER_WORDS = 100
# With more, the pages are assembled from a stock of sentences, which are then their subjects.
MAX_LINES = 12
# Numbers and addresses, in which one line differs from page to page.
_VARIABLE = r"\S*(?:\d|\w\.\w)\S*"


@stored
class StockLines:
    """The step that removes these lines from each page that has other words."""

    counted_as: ClassVar = "pages_with_stock_lines"
    lines: pa.Array  # without their variable parts

    @classmethod
    def fit(cls, sample: pa.Table) -> "StockLines":
        texts = _fixed_parts(sample["text"]).unique()  # so that mirrors count once
        lines, rows = split_lines(texts)
        pages_with: dict[str, set[int]] = defaultdict(set)
        for line, row in zip(pc.utf8_trim_whitespace(lines).to_pylist(), rows, strict=True):
            pages_with[line].add(row)
        least = max(MIN_PAGES, MIN_SHARE * len(texts))
        common = {line: own for line, own in pages_with.items() if len(own) >= least}
        common_words = _words(" ".join(common))

        def is_stock(line: str) -> bool:
            others = _words(" ".join(texts.take(list(common[line])).to_pylist())) - common_words
            return len(others) >= MIN_OTHER_WORDS or 2 * len(common[line]) > len(texts)

        long = [line for line in common if len(line.split()) >= MIN_WORDS]
        stock = sorted(filter(is_stock, long)) if len(long) <= MAX_LINES else []
        return cls(pa.array(stock, pa.large_string()))

    def __call__(self, pages: pa.Table) -> pa.Table:
        if not len(self.lines):
            return pages
        lines, rows = split_lines(pages["text"])
        is_stock = pc.is_in(pc.utf8_trim_whitespace(_fixed_parts(lines)), self.lines)
        left = join_lines(lines, rows, ~np.asarray(is_stock), len(pages))
        has_words = pc.match_substring_regex(left, r"\pL")
        return with_column(pages, "text", pc.if_else(has_words, left, pages["text"]))


def _fixed_parts(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(texts, _VARIABLE, "")


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
