"""From a camera's image to the recipe's canvas: format, part, pose, light and frame checks.

It imports no scorer, and nothing of training.
"""
