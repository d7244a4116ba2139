"""Scores of clusters against labels, from their contingency table (clusters x labels)."""

import numpy as np
from scipy.special import entr


def score_clusters(table: np.ndarray) -> dict[str, float]:
    """Return pairwise F1, precision and recall; the paper's cluster entropy, in nats; and NMI."""
    clusters, labels = table.sum(axis=1), table.sum(axis=0)
    together = _pairs(table)
    precision, recall = _ratio(together, _pairs(clusters)), _ratio(together, _pairs(labels))
    entropy = _entropy(table) - _entropy(clusters)
    information = _entropy(labels) - entropy
    return {
        "f1": _ratio(2 * together, _pairs(clusters) + _pairs(labels)),
        "precision": precision,
        "recall": recall,
        "entropy": max(entropy, 0),
        "nmi": max(_ratio(2 * information, _entropy(clusters) + _entropy(labels)), 0),
    }


def contingency(
    clusters: np.ndarray, labels: np.ndarray, n_clusters: int, n_labels: int
) -> np.ndarray:
    """Count pages by cluster and label. Cluster -1 is the last row, and label -1 is left out."""
    table = np.zeros((n_clusters + 1, n_labels), np.int64)
    np.add.at(table, (clusters[labels >= 0], labels[labels >= 0]), 1)
    return table


def _pairs(counts: np.ndarray) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)


def _entropy(counts: np.ndarray) -> float:
    return float(entr(counts / counts.sum()).sum())


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 1.0
