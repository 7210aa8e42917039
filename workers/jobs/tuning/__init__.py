"""Tuning, from `plan` through `run` and its `tasks` to the `outcome`. It may import `training`."""
