"""Facets and tag-aware clusters for web-scale text, on Spark or on a laptop."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line and the executors start without scikit-learn.
_HOMES = {
    "MPCA": "mvlib.estimators.mpca",
    "KCCA": "mvlib.estimators.kcca",
    "Clusterer": "mvlib.estimators.clusterer",
    "Taxonomy": "mvlib.estimators.taxonomy",
    "load": "mvlib.estimators.base",
    "MvlibError": "mvlib.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mvlib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
