"""Block-wise multi-view fuzzy c-means."""
