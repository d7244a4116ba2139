"""Seconds to fit RBF kernel CCA and project every page, beside scikit-learn's Nystroem.

python -m tests.benchmarks.kcca DATA_DIR [--copies 7] [--run NAME...]

Ratios are against the first contender that runs. Times leave out compiling.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import svds

from mvlib.engine.blocks import shard_rows
from mvlib.kcca.views import MAIN, Views
from tests.benchmarks.processes import run_python
from tests.blocks import keys_for

N_LANDMARKS, N_COMPONENTS, RIDGE = 2000, 10, 0.01


def write_views(data, folder, copies):
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer

    files = sorted((data / "tagged").glob("stackexchange*.parquet"))
    pages = pd.concat(map(pd.read_parquet, files)).dropna()
    options = {"sublinear_tf": True, "dtype": np.float32}
    X = TfidfVectorizer(stop_words="english", min_df=2, **options).fit_transform(pages.text)
    Y = TfidfVectorizer(analyzer=list, **options).fit_transform(pages.tags)
    for name, view in (("X", X), ("Y", Y)):
        view = sparse.csr_array(sparse.vstack([view] * copies))
        sparse.save_npz(Path(folder, name), view, compressed=False)


def compile_kernels(X, Y):
    from mvlib import KCCA

    KCCA(n_landmarks=600).fit(X[:30_000:20], Y[:30_000:20])


def with_estimator(X, Y):
    from mvlib import KCCA

    compile_kernels(X, Y)
    started = time.perf_counter()
    model = KCCA(N_COMPONENTS, n_landmarks=N_LANDMARKS, regularization=RIDGE).fit(X, Y)
    model.transform(X)
    return time.perf_counter() - started, model.correlations_.mean()


def with_spark(X, Y):
    from mvlib.engine.launch import start_engine
    from mvlib.kcca.fit import fit_ranked
    from mvlib.settings.cluster import KccaSettings

    settings = KccaSettings(
        n_landmarks=N_LANDMARKS, n_components=N_COMPONENTS, regularization=RIDGE
    )
    compile_kernels(X, Y)
    with start_engine("spark", None, None) as engine:
        shards = shard_rows(engine, Views(keys_for(X), {MAIN: X, "Y": Y}))[0].numbered()
        shards = shards.regroup(lambda block: [block], lambda pieces: pieces[0], len(shards))
        started = time.perf_counter()
        model, correlations = fit_ranked(shards, settings, seed=0)
        shards.map(lambda rows, fitted: fitted.variates(rows, MAIN), model)
        return time.perf_counter() - started, correlations.mean()


def distinct_sample(view):
    """Repeated landmarks make Nystroem magnify float32 rounding a millionfold; mvlib drops them."""
    rng = np.random.default_rng(0)
    sample = view[rng.choice(view.shape[0], N_LANDMARKS, replace=False)]
    return sample[np.unique(sample @ rng.random(view.shape[1]), return_index=True)[1]]


def with_scikit_learn(X, Y):
    from sklearn.kernel_approximation import Nystroem
    from sklearn.metrics import euclidean_distances

    started = time.perf_counter()
    features, whiteners = [], []
    for view in (X, Y):
        gamma = 0.5 / np.median(euclidean_distances(view[:: view.shape[0] // 1000])) ** 2
        landmarks = distinct_sample(view)
        nystroem = Nystroem(gamma=gamma, n_components=landmarks.shape[0], random_state=0, n_jobs=-1)
        mapped = nystroem.fit(landmarks).transform(view)
        mapped -= mapped.mean(axis=0, dtype=float).astype(np.float32)
        values, vectors = linalg.eigh(mapped.T @ mapped)
        features.append(mapped)
        whiteners.append(vectors / np.sqrt(values.clip(0) + RIDGE * values[-1]))
    cross = whiteners[0].T @ (features[0].T @ features[1]) @ whiteners[1]
    left, _, right = svds(cross, N_COMPONENTS, random_state=0)
    u = features[0] @ (whiteners[0] @ left)
    v = features[1] @ (whiteners[1] @ right.T)
    return time.perf_counter() - started, np.corrcoef(u.T, v.T).diagonal(N_COMPONENTS).mean()


CONTENDERS = {"scikit-learn": with_scikit_learn, "KCCA": with_estimator, "spark": with_spark}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--copies", type=int, default=7)
    parser.add_argument("--run", nargs="+", choices=CONTENDERS, default=CONTENDERS, metavar="NAME")
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=CONTENDERS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        write_views(given.data, given.write, given.copies)
        return
    if given.only:
        print(*CONTENDERS[given.only](*(sparse.load_npz(given.data / f"{v}.npz") for v in "XY")))
        return
    with tempfile.TemporaryDirectory() as folder:
        run_python(
            "-m", __spec__.name, given.data.resolve(), "--copies", given.copies, "--write", folder
        )
        first_seconds = None
        for name in given.run:
            _, memory, output = run_python("-m", __spec__.name, folder, "--only", name)
            seconds, correlation = map(float, output.split())
            first_seconds = first_seconds or seconds
            print(
                f"{name:<14}{seconds:6.1f} s  {first_seconds / seconds:.1f}x  {memory:.1f} GB  "
                f"mean correlation {correlation:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
