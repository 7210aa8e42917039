"""A reader for each format of label file. Each module's `read` returns a list of `Annotation`.

A reader raises KeyError or ValueError for a malformed file, and its caller names the file.
"""
