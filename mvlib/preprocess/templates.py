"""Templates: the fixed wording of a flood of generated pages, such as spam.

Such pages fill in too many words to be near-copies of each other. A template can only take a
subject's place if it is common, and then a sample shows it.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mvlib.preprocess.shingles import shingles
from mvlib.text.lexicon import ABSENT
from mvlib.text.terms import count_matrix
from mvlib.utils.jit import compiled
from mvlib.utils.ranking import indices_in

MIN_SHARE, MIN_PAGES = 0.02, 20  # of the sample, for a flood
# If more of a corpus than this is templated, it is a catalogue, and the gaps hold its subjects.
MAX_TOTAL_SHARE = 0.5
MIN_BIGRAMS = 8
# A template's bigrams are on this share of its pages, and each page has this share of them.
MIN_AGREEMENT = 0.8
# They are also this share of the page's own. A longer gap is someone's text, beside a footer.
MIN_FIXED_SHARE, MAX_GAP = 0.35, 6
MAX_TRIES = 100

Template = np.ndarray  # its bigrams, as sorted shingles


def find_templates(texts: pa.Array) -> list[Template]:
    """Find the templates of some distinct texts. Each try grows one from a formulaic text."""
    least = max(MIN_PAGES, MIN_SHARE * len(texts))
    if len(texts) < least:
        return []
    chunks = list(shingles(texts, 2))
    hashes = np.concatenate([some for some, _ in chunks])
    starts = np.cumsum(np.concatenate([[0], *(np.diff(own) for _, own in chunks)]))
    bigrams, counts = np.unique(hashes, return_counts=True)
    bigrams = bigrams[counts >= least]
    uses = count_matrix(indices_in(hashes, bigrams), starts, len(bigrams)).sign()
    is_seed = _follow(hashes, starts, bigrams, float(MIN_BIGRAMS))
    is_free, templates = np.ones(len(texts), bool), []
    for _ in range(MAX_TRIES):
        if is_seed.sum() < least:
            break
        own = uses[[seed := is_seed.argmax()]].toarray()[0]
        is_near = is_free & (uses @ own >= own.sum() / 2)
        template = bigrams[is_near @ uses >= MIN_AGREEMENT * max(is_near.sum(), least)]
        follows = is_free & _follow(hashes, starts, template, MIN_AGREEMENT * len(template))
        is_seed[seed] = False
        if len(template) >= MIN_BIGRAMS and follows.sum() >= least:
            templates.append(template)
            is_free &= ~follows
            is_seed &= ~follows
    return templates if 1 - is_free.mean() <= MAX_TOTAL_SHARE else []


def template_of(texts: pa.ChunkedArray, templates: Sequence[Template]) -> np.ndarray:
    """Return the number of the template that each text follows, or ABSENT."""
    numbers, done = np.full(len(texts), ABSENT), 0
    for hashes, starts in shingles(texts, 2) if templates else ():
        own, done = numbers[done : done + len(starts) - 1], done + len(starts) - 1
        for number, template in enumerate(templates):
            own[_follow(hashes, starts, template, MIN_AGREEMENT * len(template))] = number
    return numbers


@compiled
def _follow(hashes: np.ndarray, starts: np.ndarray, template: Template, least: float) -> np.ndarray:
    """Mark the texts that have `least` of a template's bigrams, and only short gaps."""
    follows = np.zeros(len(starts) - 1, np.bool_)
    for text in range(len(follows)):
        n_fixed = gap = 0
        for bigram in hashes[starts[text] : starts[text + 1]]:
            place = np.searchsorted(template, bigram)
            if place < len(template) and template[place] == bigram:
                n_fixed, gap = n_fixed + 1, 0
            elif (gap := gap + 1) > MAX_GAP:
                break
        length = starts[text + 1] - starts[text]
        follows[text] = gap <= MAX_GAP and n_fixed >= max(least, MIN_FIXED_SHARE * length)
    return follows
