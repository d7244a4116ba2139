"""Pages from a known tree of subjects."""

import numpy as np
import pandas as pd

from tests.clustering.planted import WORDS

N_BROAD, N_NARROW = 3, 3
BROAD_WORDS = np.reshape(WORDS[:30], (N_BROAD, -1))
NARROW_WORDS = np.reshape(WORDS[30:138], (N_BROAD * N_NARROW, -1))
PHRASES = [f"{a} {b}" for a, b in np.reshape(WORDS[200:218], (-1, 2))]


def planted_tree(n_pages=450, seed=0):
    """Under its narrow subject's phrase, a page has words of that, of its broad one and of none."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(n_pages):
        narrow = number % len(NARROW_WORDS)
        broad = narrow // N_NARROW
        sources = (BROAD_WORDS[broad], 24), (NARROW_WORDS[narrow], 4), (WORDS[-100:], 8)
        words = rng.permutation(np.concatenate([rng.choice(*source) for source in sources]))
        rows.append(
            {
                "id": f"page-{seed}-{number}",
                "text": f"{PHRASES[narrow]}\n{' '.join(words)}",
                "tags": [f"broad{'abc'[broad]}"] if rng.random() < 0.5 else None,
                "label": f"{broad}.{narrow}",
            }
        )
    return pd.DataFrame(rows)
