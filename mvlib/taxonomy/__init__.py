"""A named tree of subjects: k-means within k-means, in the space that `clustering` fits."""
