"""Tried images and master samples. They are stored like any other, but are not production."""

import sqlalchemy as sa

TRIAL_LINE = "dashboard"
MASTER_LINE = "master check"
UNCOUNTED_LINES = (TRIAL_LINE, MASTER_LINE)
"""The lines that mark them. Figures leave these out unless one is asked for by name."""


def in_production(line: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return sa.and_(*(line.is_distinct_from(name) for name in UNCOUNTED_LINES))
