"""The hot folder: inspect each image that a camera writes into a folder, once."""
