"""Finding defects by two-step sparse reconstruction: arrays in, frozen records out.

An image goes through a method's preprocessor and scorers (`methods.py`), and their maps become a
verdict (`explanation.py`). Only `detector.py` imports `training`.
"""
