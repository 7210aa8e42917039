"""Stored files, their trash, and the rows that refer to them. It may import `tables`."""
