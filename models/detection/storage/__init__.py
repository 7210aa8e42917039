"""The detector's file format, and upgrades from older ones. It imports nothing of training."""
