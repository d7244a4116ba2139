"""The entry point that starts local Spark's Python workers from the installed PySpark.

Spark puts a zip of its sources first on their path, and Python compiles those at every start.
"""

import runpy
import sys

if __name__ == "__main__":
    sys.path.sort(key=lambda entry: entry.endswith("pyspark.zip"))
    runpy.run_module("pyspark.daemon", run_name="__main__")
