"""`mvlib compare` for spark-submit."""

from mvlib.cli import submit

submit("compare")
