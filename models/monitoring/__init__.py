"""Watching a running line: control charts, drift and alarms. Numbers in, records out."""
