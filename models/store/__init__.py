"""The record: SQL tables, their migrations, the queries on them, and file storage.

It may import the records of the other `models`, and none of them imports it.
"""
