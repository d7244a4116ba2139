"""Finding common tags that say nothing about a page, such as "toread".

Left in, such a tag splits every subject in two. A permutation test asks whether the pages that
have it share any words, or any other tags, more than chance would give them.
"""

import numpy as np
import pyarrow as pa

from mvlib.engine import Shards
from mvlib.engine.blocks import stack_rows
from mvlib.engine.keys import draw, hash_strings
from mvlib.features.views import PageView, TagView, encode
from mvlib.kcca.views import MAIN, Views
from mvlib.utils.matrices import Matrix, dense, present, unit_rows

SAMPLE_SIZE = 5000
# Rarer tags can do little harm, and on fewer pages the test would miss a real agreement.
MIN_SHARE, MIN_PAGES = 0.05, 50
MAX_TAGS = 100
PERMUTATIONS = 20
MIN_DEVIATIONS = 4


def unrelated_tags(pages: Shards[pa.Table], main: PageView, tags: TagView, seed: int) -> list[str]:
    """Return the common tags that fail the test. `main` must not hold the tags' own words."""
    sample = _sample_tagged(pages, {MAIN: main, "tags": tags}, seed)
    content, has_tag = unit_rows(sample.main), sample.views["tags"].sign()
    uses = has_tag.sum(axis=0)
    common = np.flatnonzero(uses >= max(MIN_PAGES, MIN_SHARE * len(sample)))[:MAX_TAGS]
    if not len(common):
        return []
    members = has_tag[:, common].T.tocsr()

    def agreements(order: np.ndarray) -> np.ndarray:
        shuffled = members[:, order]
        with_words, with_tags = _excess(shuffled, content), _excess(shuffled, has_tag)
        with_tags[np.arange(len(common)), common] = 0
        return np.array([(excess**2).sum(axis=1) for excess in (with_words, with_tags)])

    rng = np.random.default_rng(seed)
    by_chance = np.array([agreements(rng.permutation(len(sample))) for _ in range(PERMUTATIONS)])
    threshold = by_chance.mean(axis=0) + MIN_DEVIATIONS * by_chance.std(axis=0) + 1e-6
    is_related = (agreements(np.arange(len(sample))) > threshold).any(axis=0)
    return tags.tags.take(common[~is_related]).to_pylist()


def _sample_tagged(pages: Shards[pa.Table], views: dict[str, PageView], seed: int) -> Views:
    """Sample the tagged pages that have the main view, encoding few more than are needed."""
    n_tagged = pages.sum(lambda block: len(block) - block["tags"].null_count)
    share = 1.2 * SAMPLE_SIZE / max(n_tagged, 1)
    while True:
        drawn = stack_rows(pages.collect(_tagged_below, views, share, seed))
        if len(drawn) >= SAMPLE_SIZE or share >= 1:
            order = np.argsort(draw(drawn.keys, seed, "screening"), kind="stable")
            return drawn[order[:SAMPLE_SIZE]]
        share *= 3


def _tagged_below(pages: pa.Table, views: dict[str, PageView], share: float, seed: int) -> Views:
    is_drawn = draw(hash_strings(pages["id"]), seed, "screening") < share
    rows = encode(pages.filter(is_drawn & pages["tags"].is_valid().to_numpy()), views)
    return rows[np.flatnonzero(present(rows.main))]


def _excess(members: Matrix, columns: Matrix) -> np.ndarray:
    """Return how much more of each column a tag's pages hold than expected, (n_tags, n_columns)."""
    expected = np.outer(members.mean(axis=1), columns.sum(axis=0))
    return np.maximum(dense(members @ columns) - expected, 0)
