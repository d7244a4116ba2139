"""`pyspark.ml` stages: DataFrames in and out, on the caller's own Spark session."""

from mvlib.ml.mpca import MPCA, MPCAModel

__all__ = ["MPCA", "MPCAModel"]
