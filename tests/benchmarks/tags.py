"""Precision at 3 of predicted tags against baselines, and of chosen against random pages to tag.

python -m tests.benchmarks.tags DATA_DIR
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from mvlib.engine.blocks import stack_rows
from mvlib.engine.keys import hash_strings
from mvlib.settings.text import TermSettings
from mvlib.tags.graph import fit_tag_graph
from mvlib.tags.prediction import TagPredictor
from mvlib.tags.selection import select_pages
from tests.blocks import pages_from_table

TOP = 3
FIRST_TAGGED, BUDGET, SEEDS = 100, 200, 5


def precision(predicted, table, rows):
    truth = table["tags"].take(rows).to_pylist()
    return np.mean([len(set(p) & set(t)) / TOP for p, t in zip(predicted, truth, strict=True)])


def tag_graph(table, known, seed):
    rows = pa.array(np.arange(len(table)), mask=~np.isin(np.arange(len(table)), known))
    seen = table.select(["id", "text"]).append_column("tags", table["tags"].take(rows))
    return fit_tag_graph(pages_from_table(seen).shards, TermSettings(), seed)


def rows_with(keys, among):
    row_of = {key: row for row, key in enumerate(among.tolist())}
    return np.array([row_of[key] for key in keys.tolist()])


def predict(table, known, tested, seed=0):
    graph = tag_graph(table, known, seed)
    rows = stack_rows(graph.rows.collect(lambda block: block))
    rows = rows[rows_with(hash_strings(table["id"])[tested], rows.keys)]
    return np.array(graph.tags.names)[TagPredictor.fit(graph).best(rows, TOP)[0]]


def vote(weighted_lists):
    votes = Counter()
    for weight, tags in weighted_lists:
        votes.update(dict.fromkeys(tags, weight))
    return [tag for tag, _ in votes.most_common(TOP)]


def compare_predictions(table):
    known, tested = np.array_split(np.random.default_rng(0).permutation(len(table)), 2)
    tags = table["tags"].take(known).to_pylist()
    vectoriser = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    X = vectoriser.fit_transform(table["text"].to_pylist())
    distances, nearest = NearestNeighbors(metric="cosine").fit(X[known]).kneighbors(X[tested], 15)
    predictions = {
        "mvlib": predict(table, known, tested),
        "most popular": [vote((1, each) for each in tags)] * len(tested),
    }
    for count in (1, 15):
        predictions[f"{count} nearest"] = [
            vote((1 - d, tags[n]) for d, n in zip(ds[:count], ns[:count], strict=True))
            for ds, ns in zip(distances, nearest, strict=True)
        ]
    for name, predicted in predictions.items():
        print(f"  {name:<16}{precision(predicted, table, tested):.3f}")


def compare_selections(table):
    scores = []
    for seed in range(SEEDS):
        first, rest = np.split(np.random.default_rng(seed).permutation(len(table)), [FIRST_TAGGED])
        keys, _ = select_pages(tag_graph(table, first, seed), BUDGET, seed)
        choices = rows_with(keys, hash_strings(table["id"])), rest[:BUDGET]
        tested = np.setdiff1d(rest, np.concatenate(choices))
        predictions = (predict(table, np.append(first, added), tested, seed) for added in choices)
        scores.append([precision(predicted, table, tested) for predicted in predictions])
    for name, values in zip(("chosen pages", "random pages"), np.transpose(scores), strict=True):
        print(f"  {name:<16}{values.mean():.3f} ± {values.std():.3f}  {values.round(3)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name in ("stackexchange", "delicious_mil"):
        table = pq.read_table(data / "tagged" / f"{name}.parquet")
        table = table.filter(table["tags"].is_valid())
        print(name)
        compare_predictions(table)
        compare_selections(table)


if __name__ == "__main__":
    main()
