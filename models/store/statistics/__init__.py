"""Figures for the dashboard and the metrics. It only reads, and may import `inspections`."""
