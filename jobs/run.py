"""`mvlib run` for spark-submit."""

from mvlib.cli import submit

submit("run")
