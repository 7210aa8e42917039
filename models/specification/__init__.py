"""A customer's specification: zones, and rules that allow defects. Regions in, a ruling out.

It imports nothing of the detector, which applies it.
"""
