"""The steps that clean pages before any model sees them; `chain` lists them in order."""
