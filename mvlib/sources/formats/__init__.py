"""One module per file format. Each has `read(context)`, which yields the records of one part."""
