"""`mvlib taxonomy` for spark-submit."""

from mvlib.cli import submit

submit("taxonomy")
