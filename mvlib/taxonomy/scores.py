"""Scores of a tree against labels, from the contingency table of its leaves (nodes x labels)."""

import numpy as np

from mvlib.clustering.scores import score_clusters
from mvlib.taxonomy.tree import ROOT, Tree
from mvlib.utils.matrices import group_sums


def nmi_by_depth(tree: Tree, table: np.ndarray) -> list[float]:
    """Return the NMI of the tree cut at each depth. The table's last row holds pages in no leaf."""
    cuts = (np.append(tree.ancestors(d), len(tree)) for d in range(1, tree.depths.max() + 1))
    return [score_clusters(group_sums(table, cut, len(table)))["nmi"] for cut in cuts]


def dendrogram_purity(parents: np.ndarray, table: np.ndarray) -> float:
    """Average, over pairs of pages with one label, its share of the smallest node holding both.

    Parents come before their children, and the table's last row is the root's.
    """
    counts = table.astype(float)
    pairs_in_children = np.zeros_like(counts)
    for node in reversed(range(len(parents))):
        counts[parents[node]] += counts[node]
        pairs_in_children[parents[node]] += _pairs(counts[node])
    meeting = _pairs(counts) - pairs_in_children
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return float((meeting * shares).sum() / max(_pairs(counts[ROOT]).sum(), 1))


def _pairs(counts: np.ndarray) -> np.ndarray:
    return counts * (counts - 1) / 2
