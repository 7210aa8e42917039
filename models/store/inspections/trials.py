"""Images that someone only tried. They are stored like any other, but are no part of production."""

import sqlalchemy as sa

TRIAL_LINE = "dashboard"
"""The line that marks them. Figures leave it out unless it is asked for by name."""


def in_production(line: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return line.is_distinct_from(TRIAL_LINE)
