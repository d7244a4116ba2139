"""`pyspark.ml` stages: DataFrames in and out, on the caller's own Spark session."""

from mvlib.ml.clusterer import Clusterer, ClustererModel
from mvlib.ml.kcca import KCCA, KCCAModel
from mvlib.ml.mpca import MPCA, MPCAModel
from mvlib.ml.taxonomy import Taxonomy, TaxonomyModel

__all__ = [
    "KCCA",
    "MPCA",
    "Clusterer",
    "ClustererModel",
    "KCCAModel",
    "MPCAModel",
    "Taxonomy",
    "TaxonomyModel",
]
