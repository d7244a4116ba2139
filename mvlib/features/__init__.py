"""From pages to matrices: their named views, and the embedding space that those share."""
