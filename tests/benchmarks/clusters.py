"""Cluster quality with default settings, and linear CCA against R's published figures.

python -m tests.benchmarks.clusters DATA_DIR
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import KCCA, Clusterer
from mvlib.clustering.scores import score_clusters

R_CANCOR = [0.8247966, 0.3652762]
SEEDS = range(3)


def check_against_r(data):
    table = pd.read_csv(data / "two_view" / "LifeCycleSavings.csv")
    X, Y = table[["pop15", "pop75"]], table[["sr", "dpi", "ddpi"]]
    found = KCCA(2, kernel="linear", regularization=0).fit(X, Y).correlations_
    np.testing.assert_allclose(found, R_CANCOR, atol=1e-6)
    print("LifeCycleSavings:", found.round(7), "R:", R_CANCOR)


def measure(name, pages, share):
    labels = pages.pop("label")
    pages["tags"] = pages.tags.where(np.arange(len(pages)) < share * len(pages), None)
    runs = [Clusterer(labels.nunique(), random_state=seed).fit_predict(pages) for seed in SEEDS]
    scores = pd.DataFrame(score_clusters(pd.crosstab(run, labels).to_numpy()) for run in runs)
    chosen = Clusterer().fit_predict(pages)
    print(
        f"{name}, tags on {share:.0%} of rows:",
        *(f"{score} {value:.3f}" for score, value in scores.mean().items()),
        f"{scores.nmi.round(3).tolist()}; without k: {chosen.max() + 1}, {nmi(labels, chosen):.3f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["debian", "stackexchange", "freesound"])
    given = parser.parse_args()
    check_against_r(given.data)
    for name in given.corpora:
        for share in (1, 0.1, 0):
            measure(name, pd.read_parquet(given.data / "tagged" / f"{name}.parquet"), share)


if __name__ == "__main__":
    main()
