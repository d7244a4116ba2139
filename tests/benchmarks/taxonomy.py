"""The default taxonomy against MLlib's BisectingKMeans on TF-IDF.

    python -m tests.benchmarks.taxonomy FILE.parquet...

Each file has id, text, tags and label. MLlib gets mvlib's terms and as many leaves. It is scored
on its whole binary tree, and on the best of every cut into fewer clusters.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from pyspark.ml.clustering import BisectingKMeans
from pyspark.ml.linalg import SparseVector
from pyspark.sql import SparkSession

from mvlib import Taxonomy
from mvlib.clustering.scores import contingency, score_clusters
from mvlib.features.views import encode
from mvlib.kcca.views import MAIN
from mvlib.taxonomy.scores import dendrogram_purity, nmi_by_depth
from mvlib.taxonomy.tree import ROOT
from mvlib.utils.matrices import group_sums
from tests.blocks import page_table
from tests.conftest import LOOPBACK


def bisect(spark, tfidf, n_leaves):
    """(each node's parent, each page's leaf), with the nodes in breadth-first order."""
    ends = zip(tfidf.indptr, tfidf.indptr[1:], strict=False)
    rows = [(SparseVector(tfidf.shape[1], tfidf.indices[a:b], tfidf.data[a:b]),) for a, b in ends]
    frame = spark.createDataFrame(rows, ["features"]).cache()
    model = BisectingKMeans(k=n_leaves, seed=0).fit(frame)
    clusters = model.transform(frame).select("prediction").toPandas().prediction
    with tempfile.TemporaryDirectory() as folder:  # only the saved model shows its tree
        model.save(f"{folder}/model")
        saved = pd.read_parquet(f"{folder}/model/data/data", columns=["index", "children"])
    children = dict(zip(saved["index"], saved.children, strict=True))
    nodes, parents = list(set(children).difference(*children.values())), [ROOT]
    for number, node in enumerate(nodes):
        nodes.extend(children[node])
        parents += [number] * len(children[node])
    return np.array(parents), clusters.map(nodes.index).to_numpy()


def best_cut(parents, table):
    """The highest NMI, as the nodes are split one at a time."""
    groups, best = np.arange(len(table)), 0
    for node in reversed(np.unique(parents[1:])):
        best = max(best, score_clusters(group_sums(table, groups, len(table)))["nmi"])
        groups[np.isin(groups, np.flatnonzero(parents == node))] = node
    return best


def main(files):
    settings = LOOPBACK | {"spark.log.level": "ERROR", "spark.ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g")
    spark = builder.config(map=settings).getOrCreate()
    print(f"{'':45}{'leaves':>8}{'purity':>8}{'NMI':>8}")
    for file in files:
        pages = pd.read_parquet(file)
        labels, names = pd.factorize(pages.label)
        fitted = Taxonomy().fit(pages)
        tree, text = fitted.model_.tree, fitted.model_.space.views[MAIN]
        table = contingency(fitted.labels_, labels, len(tree), len(names))
        scores = {"mvlib": (dendrogram_purity(tree.parents, table), max(nmi_by_depth(tree, table)))}
        for name, view in (("MLlib, words", text.without_tags()), ("MLlib, words + tags", text)):
            tfidf = encode(page_table(pages), {MAIN: view}).main
            parents, leaves = bisect(spark, tfidf, len(tree.leaves))
            table = contingency(leaves, labels, len(parents), len(names))
            scores[name] = dendrogram_purity(parents, table), best_cut(parents, table)
        for name, (purity, nmi) in scores.items():
            title = f"{file.rpartition('/')[2]}: {name}"
            print(f"{title:45}{len(tree.leaves):8}{purity:8.3f}{nmi:8.3f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
