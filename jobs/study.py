"""`mvlib study` for spark-submit."""

from mvlib.cli import submit

submit("study")
