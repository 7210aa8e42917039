"""Sparse reconstruction of each cell's features, and a classifier on what is left over."""
