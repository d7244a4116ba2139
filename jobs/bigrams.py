"""`mvlib bigrams` for spark-submit."""

from mvlib.cli import submit

submit("bigrams")
