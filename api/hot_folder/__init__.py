"""The hot folder: inspect each image that a camera writes into a folder, once.

It hands images to `workers.ingest`, and imports no other way in.
"""
