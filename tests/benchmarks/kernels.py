"""The models' inner loops on one core, beside that core's memory bandwidth and BLAS peak.

python -m tests.benchmarks.kernels DATA_DIR

Each row counts only the work that cannot be avoided, so its share of a limit is a lower bound.
Above 100% of the bandwidth, a loop is reading from the cache.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

from mvlib import MPCA
from mvlib.engine.keys import hash_integers
from mvlib.kcca.cca import Moments
from mvlib.kcca.graph import LandmarkGraph
from mvlib.kcca.kernels import Kernel
from mvlib.kcca.views import MAIN
from mvlib.mpca.estep import ALL_ITEMS, e_step
from mvlib.mpca.items import Items
from mvlib.utils.matrices import CHUNK_ROWS
from tests.benchmarks.topics import read_bigrams, read_corpus, well_filled_bigrams

N_LANDMARKS, N_COLUMNS = 2000, 384


def seconds(function, *arguments):
    """The least processor time of three calls."""
    times = []
    for _ in range(3):
        started = time.process_time()
        function(*arguments)
        times.append(time.process_time() - started)
    return min(times)


def limits():
    """(bytes read from memory, float32 operations), each per second."""
    long, square = np.ones(2**27, np.float32), np.ones((2000, 2000), np.float32)
    bandwidth = long.nbytes / seconds(np.dot, long, long)
    return bandwidth, 2 * 2000**3 / seconds(np.dot, square, square.copy())


def e_steps(data):
    """A wide sweep reads a row of Ω per cell, for a dot product and an axpy."""
    for name, counts, k, facets_per_item in (
        ("E-step, prose, K=100", read_corpus(data, "prose")[0][::4], 100, None),
        ("E-step, web bigrams, K=1,500", read_bigrams(data)[0], 1500, 3),
        ("E-step, 17% filled, K=1,500", well_filled_bigrams()[::8], 1500, 3),
    ):
        model = MPCA(k, facets_per_item=facets_per_item, max_iter=4).fit(counts).model_.topics
        block = Items(hash_integers(np.arange(counts.shape[0])), counts)
        n_read = model.sweeps[0] * counts.nnz * k
        yield name, seconds(e_step, block, model, ALL_ITEMS), 4 * n_read, 4 * n_read


def kernel_blocks(data):
    texts = pd.read_parquet(data / "tagged" / "stackexchange.parquet").text
    tfidf = TfidfVectorizer(stop_words="english", sublinear_tf=True, dtype=np.float32)
    words = sparse.csr_array(tfidf.fit_transform(texts))
    vectors = np.random.default_rng(0).standard_normal((len(texts), N_COLUMNS), np.float32)
    n_values = CHUNK_ROWS * N_LANDMARKS

    kernel, rows = Kernel.fit("rbf", vectors[-N_LANDMARKS:], vectors), vectors[:CHUNK_ROWS]
    yield "RBF block, dense rows", seconds(kernel, rows), 4 * n_values, 2 * N_COLUMNS * n_values

    kernel, rows = Kernel.fit("rbf", words[-N_LANDMARKS:], words), words[:CHUNK_ROWS]
    n_pairs = shared_terms(rows, kernel.landmarks)
    yield "RBF block, TF-IDF rows", seconds(kernel, rows), 4 * n_values + 8 * n_pairs, 2 * n_pairs

    values = {MAIN: kernel(rows)}
    yield (
        "Its covariance",
        seconds(Moments.of, values),
        4 * n_values,
        N_LANDMARKS * n_values,
    )

    graph = LandmarkGraph.fit(words, N_LANDMARKS // 2, "kmeans")
    n_pairs = shared_terms(rows, graph.kernel.landmarks)
    n_operations = 2 * n_pairs + n_values * graph.word_vectors.shape[1]
    yield "Links to landmarks", seconds(graph, rows), 8 * n_pairs, n_operations


def shared_terms(rows, landmarks):
    return rows.sign().sum(axis=0, dtype=float) @ landmarks.sign().sum(axis=0, dtype=float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with threadpool_limits(1):
        bandwidth, peak = limits()
        print(
            f"One core reads {bandwidth / 1e9:.0f} GB/s and multiplies at {peak / 1e9:.0f} GFLOP/s"
        )
        for loops in (e_steps, kernel_blocks):
            for name, taken, n_bytes, n_operations in loops(data):
                reading, computing = n_bytes / taken, n_operations / taken
                print(
                    f"{name:<30}{1000 * taken:6.0f} ms"
                    f"{reading / 1e9:6.1f} GB/s {reading / bandwidth:5.0%}"
                    f"{computing / 1e9:7.1f} GFLOP/s {computing / peak:5.0%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
