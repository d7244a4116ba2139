"""A named tree of subjects: k-means within k-means, on the pages' embeddings."""
