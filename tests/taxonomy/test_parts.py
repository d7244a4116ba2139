from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from mvlib.clustering.scores import contingency
from mvlib.settings.text import TermSettings
from mvlib.taxonomy.phrases import Phrases
from mvlib.taxonomy.scores import dendrogram_purity
from mvlib.text.terms import fit_terms
from tests.blocks import page_table, pages_from_table
from tests.clustering.planted import WORDS


def test_dendrogram_purity_equals_its_definition_over_pairs():
    parents = np.array([-1, 0, 1, 1, 0, -1])
    paths = {2: {0, 1, 2}, 3: {0, 1, 3}, 4: {0, 4}, 5: {5}, -1: set()}
    rng = np.random.default_rng(0)
    leaves, labels = rng.choice(list(paths), 40), rng.integers(3, size=40)
    purities = []
    for first, second in combinations(range(40), 2):
        if labels[first] == labels[second]:
            shared = paths[leaves[first]] & paths[leaves[second]]
            below = [shared <= paths[leaf] for leaf in leaves]
            purities.append(np.mean(labels[below] == labels[first]))
    table = contingency(leaves, labels, 6, 3)
    assert dendrogram_purity(parents, table) == pytest.approx(np.mean(purities))


def test_a_phrase_joins_its_spellings_and_never_spans_a_break():
    rng = np.random.default_rng(0)
    filler = [" ".join(rng.choice(WORDS[:10], 30)) for _ in range(40)]
    texts = pd.DataFrame({"text": ["board games"] * 3 + ["Board game"] * 2 + filler})
    shards = pages_from_table(texts).shards
    phrases = Phrases.fit(shards, fit_terms(shards, TermSettings()))
    assert phrases.names == ["board games"]
    new = ["a board-game, board games", "board. Game", "board", "game board", ""]
    counts = phrases.count(page_table(pd.DataFrame({"text": new})))
    assert counts.toarray().ravel().tolist() == [2, 0, 0, 0, 0]
