"""The two steps of sparse reconstruction, equations (1) and (2), at full resolution."""
