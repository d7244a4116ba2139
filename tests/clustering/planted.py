"""Pages about known subjects."""

import itertools

import numpy as np
import pandas as pd

SYLLABLES = ["ba", "ko", "du", "mi", "zo", "ru", "pa", "vo"]
WORDS = ["".join(parts) + "k" for parts in itertools.product(SYLLABLES, repeat=3)]
WORDS_PER_SUBJECT = 40


def words_of(subject):
    return WORDS[subject * WORDS_PER_SUBJECT : (subject + 1) * WORDS_PER_SUBJECT]


def planted_pages(n_pages=400, n_subjects=4, tagged=0.5, on_topic=0.5, length=30, seed=0):
    """A page's words are its subject's with the chance `on_topic`, and its tags always are."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(n_pages):
        subject = number % n_subjects
        own, shared = rng.choice(words_of(subject), length), rng.choice(WORDS[-100:], length)
        tags = [f"tag{subject}{letter}" for letter in rng.choice(list("abcd"), 2, replace=False)]
        rows.append(
            {
                "id": f"page-{seed}-{number}",
                "text": " ".join(np.where(rng.random(length) < on_topic, own, shared)),
                "tags": tags if rng.random() < tagged else None,
                "label": f"subject {subject}",
            }
        )
    return pd.DataFrame(rows)
