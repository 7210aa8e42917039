"""Master samples, and the checks in which an operator runs them through the camera."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, utc_now

masters = sa.Table(
    "masters",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False, index=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("key", Text, nullable=False),
    sa.Column("expected", Text, nullable=False),
    sa.Column("whole_frame", sa.Boolean, nullable=False),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    sa.Column("removed_at", Time),
)

# A row for each recipe that has had masters, so that one query clears the images of all others.
master_rules = sa.Table(
    "master_rules",
    metadata,
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), primary_key=True, autoincrement=False),
    sa.Column("every_hours", sa.Double),
)

master_checks = sa.Table(
    "master_checks",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    # Empty for images that name no line.
    sa.Column("line", Text, nullable=False),
    sa.Column("started_by", Text, nullable=False),
    sa.Column("started_at", Time, nullable=False),
    sa.Column("until", Time, nullable=False),
    # The masters in their order, each with the images taken of it. The verdicts are copied, so
    # that retention may remove those inspections.
    sa.Column("steps", JsonText, nullable=False),
    sa.Column("outcome", Text),
    sa.Column("decided_at", Time),
    sa.Index(None, "line", "until"),
    sa.Index(None, "recipe_id", "line", "id"),
)
