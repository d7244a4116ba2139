"""`mvlib tags` for spark-submit."""

from mvlib.cli import submit

submit("tags")
