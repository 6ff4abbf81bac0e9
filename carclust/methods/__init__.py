"""Clustering methods, one a module, behind one protocol."""
