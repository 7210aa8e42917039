"""Labelled datasets: their folders, label files and masks. It imports only the rest of imaging.

`folders.read_dataset` is the way in. `layout` sorts a folder's files, `formats` has a reader for
each kind of label file, `pairing` gives each label its image, and `names` knows good from bad.
"""
