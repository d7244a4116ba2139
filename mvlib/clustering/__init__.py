"""From pages to named clusters: views, embeddings, k-means and scores."""
