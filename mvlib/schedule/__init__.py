"""`mvlib run`: reprocessing that can be left alone."""
