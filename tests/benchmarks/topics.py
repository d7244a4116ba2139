"""The corpora and the scores of the topic-model benchmarks. They use nothing of mvlib's."""

import csv

import numpy as np
import pandas as pd
from scipy import sparse

VOCABULARY_SIZE = 5000


def as_matrix(counts, rows, columns, shape=None):
    cells = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return sparse.csr_array((np.asarray(counts, np.float32), cells), shape=shape)


def read_corpus(data, name):
    """Counts of (the training pages, half of each test page's tokens, their other half)."""
    folder = data / "bag_of_words"
    cells = pd.read_csv(folder / f"docword.{name}.txt.gz", sep=" ", skiprows=3, header=None)
    counts = as_matrix(cells[2], cells[0] - 1, cells[1] - 1)
    if name == "prose":
        halves = (sparse.load_npz(folder / f"prose_test_{h}.npz") for h in ("seen", "hidden"))
        return counts, *map(sparse.csr_array, halves)
    is_test = np.arange(counts.shape[0]) % 10 == 0
    test = counts[is_test]
    seen = test.copy()
    seen.data[:] = np.random.default_rng(0).binomial(test.data.astype(int), 0.5)
    return counts[~is_test], seen, test - seen


def read_bigrams(data):
    """(counts of the words that follow each of the most frequent, those words)."""
    options = {"header": None, "quoting": csv.QUOTE_NONE, "keep_default_na": False}
    lines = pd.read_csv(data / "web_bigrams" / "bigrams.txt.gz", sep=r"\s+", **options)
    lines = lines[(lines[0] != "<s>") & (lines[1] != "<s>")]
    totals = lines.groupby(0)[2].sum().add(lines.groupby(1)[2].sum(), fill_value=0)
    words = totals.nlargest(VOCABULARY_SIZE).index
    lines = lines[lines[0].isin(words) & lines[1].isin(words)]
    first, second = words.get_indexer(lines[0]), words.get_indexer(lines[1])
    return as_matrix(lines[2], first, second, (len(words), len(words))), words


def well_filled_bigrams(n_classes=300, n_tokens=40e6):
    """Made-up counts of Zipf-distributed words in classes; 17% are not zero, as in the paper."""
    rng = np.random.default_rng(0)
    zipf = 1 / np.arange(1, VOCABULARY_SIZE + 1)
    zipf /= zipf.sum()
    classes = rng.dirichlet(np.full(n_classes, 0.01), VOCABULARY_SIZE)
    followers = rng.gamma(0.05, 1, (n_classes, VOCABULARY_SIZE)) * zipf
    followers /= followers.sum(axis=1, keepdims=True)
    chances = zipf[:, None] * (0.9 * classes @ followers + 0.1 * zipf)
    return sparse.csr_array(rng.poisson(n_tokens * chances).astype(np.float32))


def completion_perplexity(topics, seen, hidden):
    """Fit each page's proportions to its seen half by 40 EM steps, and score its hidden half."""
    by_term = np.ascontiguousarray(((1 - 1e-4) * topics + 1e-4 / topics.shape[1]).T)
    log_likelihood = 0.0
    for page in range(seen.shape[0]):
        given, wanted = seen[[page]], hidden[[page]]
        probabilities = by_term[given.indices]
        theta = np.full(len(topics), 1 / len(topics))
        for _ in range(40):
            theta = theta * (given.data / (probabilities @ theta) @ probabilities) + 0.1
            theta /= theta.sum()
        log_likelihood += wanted.data @ np.log(by_term[wanted.indices] @ theta)
    return np.exp(-log_likelihood / hidden.sum())


def mean_npmi(topics, counts):
    """Over all pairs of each topic's ten most probable words, by the pages that hold both."""
    holders = (counts > 0).astype(float).tocsc()
    scores = []
    for top in np.argsort(-topics)[:, :10]:
        joint = (holders[:, top].T @ holders[:, top]).toarray() / counts.shape[0] + 1e-300
        npmi = np.log(joint / np.outer(joint.diagonal(), joint.diagonal())) / -np.log(joint)
        scores.append(npmi[np.triu_indices(10, 1)].mean())
    return np.mean(scores)
