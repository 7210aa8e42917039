"""Parts with several views: which images belong together, and the one verdict of each part.

It may import `inspections` and `outbox`.
"""
