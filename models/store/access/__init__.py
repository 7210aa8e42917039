"""Tokens and dashboard sessions. It may import `tables` and `database`."""
