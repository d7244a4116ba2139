"""How often a held-out page is nearest to the name of its own cluster or top node.

    python -m tests.benchmarks.names DATA_DIR

The judge is a sentence encoder that no fit uses. It needs the extra `encoder`.
"""

import argparse
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

from mvlib import Clusterer, Taxonomy
from mvlib.clustering.names import as_ranked
from mvlib.models.embedded import EmbeddedCorpus
from tests.benchmarks.subjects import read

JUDGE = "sentence-transformers/all-MiniLM-L12-v2"
CORPORA = "tweet", "banking77", "agnews", "stackoverflow20", "dmoz_computers"
HELD_OUT, MAX_PAGES = 800, 8000


class Remembering:
    """An encoder that reads each text once, since every corpus is fitted several times."""

    def __init__(self, name):
        self.model, self.vectors = SentenceTransformer(name), {}

    def encode(self, texts):
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors |= zip(new, self.model.encode(new, normalize_embeddings=True), strict=True)
        return np.array([self.vectors[text] for text in texts])


def nearest_own(judge, estimator, pages):
    held_out = pages[:HELD_OUT]
    found = estimator.fit(pages[HELD_OUT:]).assign(held_out)
    own = found["name"] if "name" in found else found.path.str.split(" > ").str[0]
    names, is_placed = own.dropna().unique(), own.notna().to_numpy()
    cosines = judge.encode(held_out.text[is_placed].tolist()) @ judge.encode(names.tolist()).T
    return np.mean(names[cosines.argmax(axis=1)] == own[is_placed])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    given = parser.parse_args()
    judge, encoder = Remembering(JUDGE), Remembering("sentence-transformers/all-MiniLM-L6-v2")
    rows = {}
    for name in given.corpora:
        pages = read(given.data, name).sample(frac=1, random_state=0)[:MAX_PAGES]
        k, pages, rows[name] = pages.label.nunique(), pages[["id", "text"]], {}
        for kind, new in ("clusters", partial(Clusterer, k)), ("top", Taxonomy):
            rows[name][kind, "no model"] = nearest_own(judge, new(), pages)
            with patch.object(EmbeddedCorpus, "reranker", lambda *_: as_ranked):
                rows[name][kind, "encoder, as ranked"] = nearest_own(
                    judge, new(encoder=encoder), pages
                )
            rows[name][kind, "encoder"] = nearest_own(judge, new(encoder=encoder), pages)
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main()
