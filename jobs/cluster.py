"""`mvlib cluster` for spark-submit."""

from mvlib.cli import submit

submit("cluster")
