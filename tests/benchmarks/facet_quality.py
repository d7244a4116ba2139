"""Word facets of the web bigrams, and supervised facets on Reuters, through the commands.

python -m tests.benchmarks.facet_quality DATA_DIR
"""

import argparse
import contextlib
import io
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mvlib import cli

PAPERS_WORDS = ["four", "love", "wedding", "scene", "efforts"]
CLASSES = {
    "numbers": "two three four five six seven eight nine ten",
    "weekdays": "monday tuesday wednesday thursday friday saturday sunday",
}


def run(out, *arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        cli.main([*map(str, arguments), "--out", str(out)])
    return json.loads((out / "metrics.json").read_text())


def word_facets(data, folder):
    arguments = "facets", data / "web_bigrams" / "bigrams.txt.gz", "--of", "words", "-k", 1500
    for name, options in (("plain", ["--facets-per-item", "off"]), ("sparse", [])):
        metrics = run(folder / name, *arguments, *options)
        shown = "facets_per_item", "perplexity", "effective_components", "dead_facets"
        print(name, *(f"{key} {metrics[key]:.4g}" for key in shown), sep=", ")
    memberships = pd.read_parquet(folder / "sparse" / "memberships")
    weights = memberships.pivot(index="id", columns="facet", values="weight").fillna(0)
    classes = {name: words.split() for name, words in CLASSES.items()}
    for name, words in (classes | {"random words": weights.index[::50]}).items():
        pairs = itertools.combinations(weights.loc[words].to_numpy(), 2)
        shared = np.mean([np.minimum(*pair).sum() for pair in pairs])
        print(f"Two {name} share {shared:.0%} of their weight")
    members = pd.read_parquet(folder / "sparse" / "facets").members
    for word in PAPERS_WORDS:
        for row in memberships[(memberships.id == word) & (memberships.weight >= 0.1)].itertuples():
            print(f"{word:<8}{row.weight:4.0%}", ", ".join(members[row.facet][:10]))


def supervised_facets(data, folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    pages = pd.read_parquet(data / "tagged" / "reuters21578.parquet")
    pages = pages[pages.labels.map(len) > 0]
    train, test = pages[pages.split == "train"], pages[pages.split == "test"]
    train.to_parquet(folder / "train.parquet")
    test.to_parquet(folder / "test.parquet")
    run(folder / "labels", "facets", folder / "train.parquet", "--supervised")
    metrics = run(folder / "applied", "apply", folder / "labels", folder / "test.parquet")
    print(f"Top label among the true ones, of {len(test):,} test pages")
    print(f"  supervised facets {metrics['top_label_accuracy']:.1%}")
    weights = pd.read_parquet(folder / "applied" / "memberships").query("weight >= 0.01")
    names = pd.read_parquet(folder / "labels" / "facets").name
    found = set(zip(weights.id, names[weights.facet], strict=True))
    true = set(test[["id", "labels"]].explode("labels").itertuples(index=False, name=None))
    print(f"    of all true labels, {len(found & true) / len(true):.1%} get a weight of 1% or more")

    words, labels = TfidfVectorizer(stop_words="english", sublinear_tf=True), MultiLabelBinarizer()
    peer = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
    peer.fit(words.fit_transform(train.text), labels.fit_transform(train.labels))
    top = labels.classes_[peer.decision_function(words.transform(test.text)).argmax(axis=1)]
    right = [label in true for label, true in zip(top, test.labels, strict=True)]
    print(f"  one-vs-rest logistic regression {np.mean(right):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        word_facets(data, Path(folder))
        supervised_facets(data, Path(folder))


if __name__ == "__main__":
    main()
