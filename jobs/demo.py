"""`mvlib demo` for spark-submit."""

from mvlib.cli import submit

submit("demo")
