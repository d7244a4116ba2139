"""Subjects from text alone, beside BERTopic's own run: NMI, AMI without k, and seconds.

    python -m tests.benchmarks.subjects DATA_DIR [--run clusters taxonomies languages rare large]

It needs the extras `encoder` and `benchmarks`, unless given --no-models. Seconds include encoding.
Constants were chosen on the corpora of TUNING alone.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import Clusterer, Taxonomy
from mvlib.features.distillation import OPENING_CHARACTERS
from mvlib.features.encoders import ENGLISH_ENCODER, choose_encoder

TUNING = "tweet", "searchsnippets", "banking77", "clinc150", "newsgroups20"
HELD_OUT = "agnews", "stackoverflow20", "dmoz_computers", "amazon_tree"
TREES = "clinc150", "newsgroups20", "amazon_tree"
SEEDS = range(3)
LARGE_PAGES = 500_000


class TimedEncoder:
    """An encoder that reads each text once, and knows what that took for the texts asked of it."""

    def __init__(self, is_english=True):
        self.model, self.known = choose_encoder("auto", is_english).model, {}
        self.saved_seconds = 0

    def encode(self, texts):
        self.saved_seconds += sum(self.known[text][1] for text in texts if text in self.known)
        if new := [*{text: None for text in texts if text not in self.known}]:
            vectors, seconds = timed(self.model.encode, new)
            self.known |= {t: (v, seconds / len(new)) for t, v in zip(new, vectors, strict=True)}
        return np.array([self.known[text][0] for text in texts])


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def read(data, name):
    """Read a corpus with `top`, its broadest label, and `label`, the one to cluster by."""
    pages = pd.read_parquet(data / "labelled" / f"{name}.parquet")
    labels = pages.path.str[1] if name == "newsgroups20" else pages.label
    return pages.assign(top=pages.label, label=labels)


def stack_exchange(data):
    files = (data / "tagged" / f"stackexchange{more}.parquet" for more in ("", "_more"))
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def over_seeds(cluster, labels, encoder=None):
    """Return the mean NMI of `cluster(seed)`, and its mean seconds as if nothing were cached."""
    saved = encoder.saved_seconds if encoder else 0
    found, seconds = zip(*(timed(cluster, seed) for seed in SEEDS), strict=True)
    saved = encoder.saved_seconds - saved if encoder else 0
    return np.mean([nmi(labels, own) for own in found]), (sum(seconds) + saved) / len(SEEDS)


def bertopic(texts, k, seed, encoder):
    """Run BERTopic with k-means in place of HDBSCAN, which is how it takes a number of topics."""
    from bertopic import BERTopic
    from umap import UMAP

    # Its default UMAP is unseeded, which lets it use every core.
    umap = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine", low_memory=False)
    model = BERTopic(umap_model=umap, hdbscan_model=KMeans(k, n_init=10, random_state=seed))
    openings = [text[:OPENING_CHARACTERS] for text in texts]
    return model.fit_transform(texts, encoder.encode(openings))[0]


def cluster_row(pages, encoder):
    k, shown, row = pages.label.nunique(), pages[["id", "text"]], {}
    runs = {"no model": lambda seed: Clusterer(k, random_state=seed).fit_predict(shown)}
    if encoder:
        runs["encoder"] = lambda s: Clusterer(k, random_state=s, encoder=encoder).fit_predict(shown)
        runs["BERTopic"] = lambda seed: bertopic(pages.text.tolist(), k, seed, encoder)
    for name, run in runs.items():
        row[name], row[f"{name}, s"] = over_seeds(run, pages.label, encoder)
    chosen = Clusterer().fit_predict(shown)
    return row | {"k": k, "k chosen": chosen.max() + 1, "its AMI": ami(pages.label, chosen)}


def clusters(data, encoder):
    warm_up = read(data, "tweet")[:500]  # compiles both sides' loops
    Clusterer(5).fit(warm_up[["text"]])
    if encoder:
        bertopic(np.resize(warm_up.text, 4200).tolist(), 5, 0, encoder)
    rows = {}
    for name in TUNING + HELD_OUT:
        rows[name] = cluster_row(read(data, name), encoder)
        print(name, {key: round(float(value), 3) for key, value in rows[name].items()}, flush=True)
    table = pd.DataFrame(rows).T
    for title, names in ("tuning", TUNING), ("held out", HELD_OUT), ("all", TUNING + HELD_OUT):
        table.loc[f"mean, {title}"] = table.loc[list(names)].mean()
    print(table.round(3).to_string(), flush=True)


def tree_row(pages, seed, encoder):
    fitted = Taxonomy(random_state=seed, encoder=encoder).fit(pages[["id", "text"]])
    tree, leaves = fitted.model_.tree, fitted.labels_
    top = np.where(leaves < 0, -1, tree.ancestors(1)[leaves])
    return ami(pages.top, top), ami(pages.path.map("/".join), leaves), len(tree.leaves)


def taxonomies(data, encoder):
    for title, own in {"no model": None, **({"encoder": encoder} if encoder else {})}.items():
        rows = {n: np.mean([tree_row(read(data, n), s, own) for s in SEEDS], axis=0) for n in TREES}
        table = pd.DataFrame(rows, ["top AMI", "leaf AMI", "leaves"])
        print(title, table.assign(mean=table.mean(axis=1)).round(3), sep="\n", flush=True)


def languages(data, encoder):
    encoder = encoder and TimedEncoder(is_english=False)
    for name in "thucnews_zh", "sib200":
        pages = read(data, name)
        runs = (Clusterer(pages.label.nunique(), random_state=s, encoder=encoder) for s in SEEDS)
        found = [run.fit_predict(pages[["id", "text"]]) for run in runs]
        for column in pages.columns.intersection(["label", "lang"]):
            score = np.mean([nmi(pages[column], own) for own in found])
            print(f"{name}: NMI against {column} {score:.3f}", flush=True)


def rare(data, encoder):
    sites = stack_exchange(data).groupby("label")
    pages = pd.concat(own[: 9000 if site == "cooking" else 150] for site, own in sites)
    for seed in SEEDS:
        found = Clusterer(random_state=seed).fit_predict(pages[["id", "text"]])
        leaders = pd.crosstab(found, pages.label).idxmax(axis=1)
        print(f"9,000 + 4 × 150 pages: {leaders.nunique()} of 5 sites lead one of {len(leaders)}")


def large(data, encoder):
    """Time whole commands on pages that each join the openings of two questions of one site."""
    pages, rng = stack_exchange(data), np.random.default_rng(0)
    first = pages.sample(LARGE_PAGES, replace=True, random_state=0, ignore_index=True)
    openings = first.text.str[:400]
    texts = openings + "\n" + openings.groupby(first.label).transform(rng.permutation)
    with tempfile.TemporaryDirectory() as folder:
        texts.to_frame().to_parquet(file := f"{folder}/pages.parquet", index=False)
        command = [sys.executable, "-m", "mvlib", "cluster", file, "-k", "20", "--overwrite"]
        command += ["--engine", "threads", "--out", f"{folder}/out"]
        for flags in [[], ["--encoder"]] if encoder else [[]]:
            run = partial(subprocess.run, command + flags, check=True, capture_output=True)
            print("cluster", *flags, f"{timed(run)[1]:.0f} s", flush=True)
    if encoder:
        seconds = timed(encoder.model.encode, texts.str[:OPENING_CHARACTERS].tolist()[:2000])[1]
        print(f"Encoding every page, from 2,000 of them: {seconds * LARGE_PAGES / 2000:.0f} s")


def main():
    parts = {part.__name__: part for part in (clusters, taxonomies, languages, rare, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--run", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--no-models", action="store_true", help=f"leave out {ENGLISH_ENCODER}")
    given = parser.parse_args()
    encoder = None if given.no_models else TimedEncoder()
    for name in given.run:
        parts[name](given.data, encoder)


if __name__ == "__main__":
    main()
