"""Fuzzy c-means, plain and through a kernel."""
