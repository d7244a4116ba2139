"""Preprocessing on real text: added noise, languages, and unfamiliar pages.

python -m tests.benchmarks.crawls DATA_DIR
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import MPCA, Clusterer, Taxonomy
from mvlib.utils.languages import code_of
from tests.preprocess.noise import NOISES

SEEDS = range(3)


def score(pages, **parameters):
    """Return the mean NMI of the labelled pages, given their number of labels."""
    is_labelled = pages.label.notna().to_numpy()
    shown = pages.filter(["id", "url", "text", "tags"])
    runs = (Clusterer(pages.label.nunique(), random_state=s, **parameters) for s in SEEDS)
    found = (run.fit_predict(shown)[is_labelled] for run in runs)
    return np.mean([nmi(pages.label[is_labelled], clusters) for clusters in found])


def noise(data):
    pages = pd.read_parquet(data / "tagged" / "stackexchange.parquet").drop(columns="tags")
    for name, add in {"nothing": pd.DataFrame.copy, **NOISES}.items():
        print(f"Stack Exchange with {name}: NMI {score(add(pages)):.3f}", flush=True)


def languages(data):
    for name in "thucnews_zh", "livedoor_ja":
        print(f"{name}: NMI {score(pd.read_parquet(data / 'labelled' / f'{name}.parquet')):.3f}")
    pages = pd.read_parquet(data / "labelled" / "sib200.parquet")
    tree = Taxonomy(len(pages.label.unique()), depth=1).fit(pages[["id", "text"]])
    found = tree.assign(pages[["text"]])
    within = [nmi(own.label, found.node[own.index]) for _, own in pages.groupby("lang")]
    print(
        f"sib200: {(found.language == pages.lang.map(code_of)).mean():.1%} of languages right,",
        f"mean NMI within a language {np.mean(within):.3f}",
    )
    for share in 1, 0.5, 0.25:
        is_tagged = np.random.default_rng(0).random(len(pages)) < share
        tagged = pages.assign(tags=pages.label.map(lambda label: [label]).where(is_tagged, None))
        print(
            f"sib200, with the label as a tag on {share:.0%}: NMI {score(tagged):.3f},",
            f"and {score(tagged, language='none'):.3f} with language=none",
            flush=True,
        )


def unfamiliar(data):
    own, held_out, reuters = (
        pd.read_parquet(data / "tagged" / f"{name}.parquet").filter(["id", "text", "tags"])
        for name in ("stackexchange", "stackexchange_more", "reuters21578")
    )
    for estimator in Clusterer(), Taxonomy(), MPCA():
        estimator.fit(own)
        shares = [
            (estimator.assign(new).status == "unfamiliar").mean() for new in (reuters, held_out)
        ]
        print(
            "{}: unfamiliar are {:.1%} of Reuters, {:.1%} of held-out pages".format(
                estimator, *shares
            )
        )


def main():
    parts = {part.__name__: part for part in (noise, languages, unfamiliar)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--run", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    for name in given.run:
        parts[name](given.data)


if __name__ == "__main__":
    main()
