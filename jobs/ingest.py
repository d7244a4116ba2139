"""`mvlib ingest` for spark-submit."""

from mvlib.cli import submit

submit("ingest")
