"""What keeps a service running: the outbox, retention rules, watched files and leader leases."""

import sqlalchemy as sa

from .base import Id, Text, Time, metadata
from .inspections import inspections

leader_leases = sa.Table(
    "turns",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("holder", Text, nullable=False),
    sa.Column("until_s", sa.Double, nullable=False),
)

# Names only. Addresses and secrets stay in the settings of the processes that deliver.
outputs = sa.Table(
    "outputs",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("delivered", sa.BigInteger, nullable=False, default=0),
    sa.Column("last_error", Text),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("output", Text, nullable=False),
    sa.Column("event", Text, nullable=False),
    sa.Column("recipe", Text, nullable=False),
    sa.Column("verdict", Text, nullable=False),
    sa.Column("body", Text, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    # Both on the database's clock.
    sa.Column("queued_s", sa.Double, nullable=False),
    sa.Column("due_s", sa.Double, nullable=False),
    sa.Index(None, "output", "due_s", "id"),
    # A slow sender must not tick off a newer message that was given a used id.
    sqlite_autoincrement=True,
)

retention_rules = sa.Table(
    "retention_rules",
    metadata,
    sa.Column("verdict", Text, primary_key=True),
    sa.Column("images_days", sa.Double),
    sa.Column("results_days", sa.Double),
)

# One row, or none while models are kept for ever.
model_retention = sa.Table(
    "model_retention", metadata, sa.Column("days", sa.Double, primary_key=True)
)

HAS_FILES = sa.text("verdict IS NOT NULL AND (image_key IS NOT NULL OR overlay_key IS NOT NULL)")
# Without it, each round of retention would walk past all that earlier rounds have cleared.
sa.Index(
    "ix_inspections_with_files",
    inspections.c.verdict,
    inspections.c.finished_at,
    inspections.c.id,
    sqlite_where=HAS_FILES,
    postgresql_where=HAS_FILES,
)
_HAS_OVERLAY = sa.text("overlay_key IS NOT NULL")
sa.Index(
    "ix_inspections_overlay",
    inspections.c.overlay_key,
    sqlite_where=_HAS_OVERLAY,
    postgresql_where=_HAS_OVERLAY,
)

watched_files = sa.Table(
    "watched_files",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    # Absolute and percent-encoded, since a file name need not be text.
    sa.Column("path", Text, nullable=False),
    sa.Column("size_bytes", sa.BigInteger, nullable=False),
    sa.Column("modified_ns", sa.BigInteger, nullable=False),
    sa.Column("changed_ns", sa.BigInteger, nullable=False),
    # Empty for a file that could not be read, or was skipped.
    sa.Column("content_hash", Text, nullable=False),
    sa.Column("gone_at", Time),
    # By the watcher itself, so that no later file can be this one under a new name.
    sa.Column("deleted", sa.Boolean, nullable=False, default=False),
    sa.Index(None, "content_hash", "modified_ns"),
    sa.Index(None, "gone_at"),
    sqlite_autoincrement=True,
)
