"""k-means on sharded points, and the descriptions and scores of its clusters."""
