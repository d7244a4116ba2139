"""`mvlib facets` for spark-submit."""

from mvlib.cli import submit

submit("facets")
