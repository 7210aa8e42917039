"""The record: SQL tables, their migration, the queries on them, and file storage."""
