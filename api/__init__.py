"""The ways in.

Each parses a request, calls one operation of `workers` or a query of `models.store`, and words the
answer. `cli` may import `server`, which serves `app`, which joins `dashboard` and `http`.
"""
