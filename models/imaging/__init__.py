"""Decoding, masks, dataset folders, overlays and the simulated part."""
