"""`mvlib apply` for spark-submit."""

from mvlib.cli import submit

submit("apply")
