"""Take images and datasets in: limits, the copy into storage, and acceptance.

It may import `service`, `examination` and `queue`, and no kind of job.
"""
