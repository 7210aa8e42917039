"""Backup, retention, export and import, and the chores of a long-running process.

It may import all of `workers` but `fleet`.
"""
