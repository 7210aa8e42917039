"""From good images to a model: screening, calibration, the self-test and the choice of method.

It may import the rest of `detection`. Nothing that inspects imports it.
"""
