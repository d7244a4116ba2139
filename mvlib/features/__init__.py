"""Features of pages: their named views as matrices, and the embedding space that those share."""
