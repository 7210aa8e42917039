"""From a prepared image to maps of evidence, each with its limit. See `protocol.py`.

It imports `preprocess` and `backbones`, and nothing of training.
"""
