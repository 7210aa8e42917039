"""Who changed what, and which recipes need two admins for an activation."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, utc_now

# Its migration adds triggers that refuse every UPDATE and DELETE. A migration that makes SQLite
# copy this table must add them again.
audit_entries = sa.Table(
    "audit_entries",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("at", Time, nullable=False, default=utc_now),
    sa.Column("who", Text, nullable=False),
    sa.Column("via", Text, nullable=False),
    sa.Column("action", Text, nullable=False),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id")),
    # The recipe's name at the time.
    sa.Column("recipe", Text),
    sa.Column("subject", Text, nullable=False),
    sa.Column("changes", JsonText, nullable=False),
    sa.Column("why", Text),
    sa.Index(None, "recipe_id", "id"),
)

# A row for each recipe that needs a second admin, with what a first one has asked for.
second_admin_rules = sa.Table(
    "second_admin_rules",
    metadata,
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), primary_key=True, autoincrement=False),
    sa.Column("requested_number", sa.Integer),
    sa.Column("requested_by", Text),
    sa.Column("end_requested_by", Text),
)
