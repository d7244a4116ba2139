"""Seconds to fit 100 topics, and their held-out perplexity, beside the topic-model peers.

python -m tests.benchmarks.facets DATA_DIR [--corpus prose|kos] [--run NAME...]

Ratios are against the first contender that runs. `paper` is the paper's own setting: 1,500 facets
of the web bigrams at 3 a word, with its training perplexity; `paper-filled` is the same on made-up
counts that are as well filled as the paper's. Times leave out compiling.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from mvlib.engine.capacity import available_cores
from tests.benchmarks.processes import peer_session, run_python
from tests.benchmarks.topics import (
    completion_perplexity,
    mean_npmi,
    read_bigrams,
    read_corpus,
    well_filled_bigrams,
)

K, ALPHA, ETA = 100, 0.1, 0.01


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def rows_of(counts):
    cuts = counts.indptr[1:-1]
    return zip(np.split(counts.indices, cuts), np.split(counts.data.astype(int), cuts), strict=True)


def fit_mpca(counts, k, **parameters):
    from mvlib import MPCA

    MPCA(2, max_iter=4).fit(counts[:50])
    return timed(MPCA(k, **parameters).fit, counts)


def with_estimator(counts):
    seconds, model = fit_mpca(counts, K, facets_per_item=None)
    return seconds, model.components_


def with_spark(counts):
    """The command itself, on the counts as a UCI file; the time is its `seconds.fit`."""
    import pandas as pd

    from mvlib import cli

    fit_mpca(counts[:50], 2)
    with tempfile.TemporaryDirectory() as folder:
        cells, file, out = counts.tocoo(), Path(folder, "docword.x.txt"), Path(folder, "out")
        header = "\n".join(map(str, [*counts.shape, counts.nnz]))
        np.savetxt(
            file, np.c_[cells.row + 1, cells.col + 1, cells.data], "%d", header=header, comments=""
        )
        np.savetxt(Path(folder, "vocab.x.txt"), np.arange(counts.shape[1]), "%d")
        options = f"-k {K} --facets-per-item off --engine spark".split()
        cli.main(["facets", str(file), *options, "--out", str(out)])
        found = pd.read_parquet(out / "components")
        topics = np.zeros((K, counts.shape[1]))
        topics[found.facet, found.term.astype(int)] = found.probability
        return json.loads((out / "metrics.json").read_text())["seconds"]["fit"], topics


def with_tomotopy(counts):
    import tomotopy

    model = tomotopy.LDAModel(k=K, alpha=ALPHA, eta=ETA, seed=0)
    for terms, repeats in rows_of(counts):
        model.add_doc(np.repeat(terms, repeats).astype(str).tolist())
    seconds, _ = timed(model.train, 200, workers=available_cores())
    topics = np.zeros((K, counts.shape[1]))
    topics[:, list(map(int, model.used_vocabs))] = [model.get_topic_word_dist(k) for k in range(K)]
    return seconds, topics


def with_scikit_learn(counts):
    from sklearn.decomposition import LatentDirichletAllocation

    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": ETA}
    model = LatentDirichletAllocation(K, max_iter=10, n_jobs=-1, random_state=0, **priors)
    return timed(model.fit, counts)[0], model.components_


def with_gensim(counts):
    from gensim.models import LdaMulticore

    corpus = [list(zip(t.tolist(), n.tolist(), strict=True)) for t, n in rows_of(counts)]
    words = {term: str(term) for term in range(counts.shape[1])}
    options = {"alpha": ALPHA, "eta": ETA, "passes": 3, "eval_every": None, "random_state": 0}
    seconds, model = timed(LdaMulticore, corpus, K, words, available_cores(), **options)
    return seconds, model.get_topics()


def with_mllib(counts):
    from pyspark.ml.clustering import LDA
    from pyspark.ml.linalg import Vectors

    with peer_session() as spark:
        rows = [(Vectors.sparse(counts.shape[1], *row),) for row in rows_of(counts)]
        frame = spark.createDataFrame(rows, ["features"]).cache()
        frame.count()
        priors = {"docConcentration": [ALPHA], "topicConcentration": ETA}
        # The default offset of 1,024 suits far longer runs than 100 steps.
        online = LDA(k=K, maxIter=100, learningOffset=10, seed=0, **priors)
        seconds, model = timed(online.fit, frame)
        return seconds, model.topicsMatrix().toArray().T


CONTENDERS = {
    "tomotopy": with_tomotopy,
    "MPCA": with_estimator,
    "spark": with_spark,
    "scikit-learn": with_scikit_learn,
    "gensim": with_gensim,
    "MLlib": with_mllib,
}


def measure(name, data, corpus):
    """(seconds, a line on quality)."""
    if name.startswith("paper"):
        counts = read_bigrams(data)[0] if name == "paper" else well_filled_bigrams()
        seconds, model = fit_mpca(counts, 1500)
        return seconds, f"{model.facets_per_item_:.2f} a word, perplexity {model.perplexity_:.1f}"
    training, seen, hidden = read_corpus(data, corpus)
    seconds, topics = CONTENDERS[name](training)
    topics = topics / topics.sum(axis=1, keepdims=True)
    perplexity = completion_perplexity(topics, seen, hidden)
    return seconds, f"held-out perplexity {perplexity:,.0f}, NPMI {mean_npmi(topics, training):.3f}"


def main():
    names = [*CONTENDERS, "paper", "paper-filled"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpus", choices=["prose", "kos"], default="prose")
    parser.add_argument("--run", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--only", choices=names, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.only:
        print(json.dumps(measure(given.only, given.data, given.corpus)))
        return
    first_seconds = None
    for name in given.run:
        arguments = given.data.resolve(), "--corpus", given.corpus, "--only", name
        _, memory, output = run_python("-m", __spec__.name, *arguments)
        seconds, quality = json.loads(output)
        first_seconds = first_seconds or seconds
        ratio = first_seconds / seconds
        print(f"{name:<14}{seconds:6.1f} s {ratio:5.1f}x  {memory:.1f} GB  {quality}", flush=True)


if __name__ == "__main__":
    main()
