"""Parts that are seen in several views or by a cell, and the state of each cell."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, sparse_index
from .inspections import inspections

# An image that is its part's only view has no row here: the inspection is the part.
parts = sa.Table(
    "parts",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("part_id", Text),
    sa.Column("lot", Text),
    sa.Column("line", Text),
    # The names of the views that it must have; null if nobody named them.
    sa.Column("expected", JsonText),
    # When its time is up. Null once it has its verdict, or if nothing is expected.
    sa.Column("due_at", Time),
    sa.Column("finished_at", Time),
    sa.Column("verdict", Text),
    sa.Column("score", sa.Double),
    sa.Column("error", Text),
    # Only for a cell's parts.
    sa.Column("trigger_number", sa.Integer),
    sa.Column("product", sa.Integer),
    sa.Column("fault", sa.Integer),
    # A cell's part that was a master sample, and so counts in no yield. Null for all others.
    sa.Column("is_master", sa.Boolean),
    sa.Column("cycle_ms", sa.Double),
    sa.Index("ix_parts_time", "created_at"),
    sparse_index("ix_parts_part", "part_id", "id"),
    sparse_index("ix_parts_line", "line", "id"),
    sparse_index("ix_parts_due", "due_at"),
    sqlite_autoincrement=True,
)

part_views = sa.Table(
    "part_views",
    metadata,
    sa.Column(
        "inspection_id", Id, sa.ForeignKey(inspections.c.id, ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("part", Id, sa.ForeignKey("parts.id"), nullable=False, index=True),
    sa.Column("name", Text, nullable=False),
    # The inspection's verdict, as the running counts of parts know it.
    sa.Column("counted_verdict", Text),
    # Whether a worse view with the same recipe stands for the part in that recipe's yield.
    sa.Column("outranked", sa.Boolean, nullable=False, default=False),
)

cells = sa.Table(
    "cells",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("state", JsonText, nullable=False),
    sa.Column("seen_at", Time, nullable=False),
)
