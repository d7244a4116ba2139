"""One module per file format. Each has `read(reading)`, which yields the records of one part."""
