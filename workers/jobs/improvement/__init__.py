"""Improving a version from reviews, and replaying stored images. It may import `training`."""
