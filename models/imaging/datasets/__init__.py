"""Labelled datasets: their folders, label files and masks. It imports only decoding and files."""
