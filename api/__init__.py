"""The ways in to Sparsight."""
