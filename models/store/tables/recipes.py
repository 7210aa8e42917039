"""Recipes, their immutable versions, and which version was active when."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, utc_now

recipes = sa.Table(
    "recipes",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("name", Text, nullable=False, unique=True),
    sa.Column("latest_number", sa.Integer, nullable=False),
    sa.Column("active_number", sa.Integer),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    # The row stays for the sake of its results, under a name that says so.
    sa.Column("deleted_at", Time),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("parent_id", Id, sa.ForeignKey("versions.id")),
    sa.Column("note", Text, nullable=False),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    sa.Column("detector_key", Text),
    sa.Column("types_key", Text),
    sa.Column("roi_key", Text),
    sa.Column("limit_scale", sa.Double, nullable=False),
    sa.Column("pass_false_alarms", sa.Boolean, nullable=False),
    sa.Column("width", sa.Integer),
    sa.Column("height", sa.Integer),
    sa.Column("options", JsonText),
    sa.Column("report", JsonText),
    sa.Column("specification", JsonText),
    # When it gave up its detector, and when that last met labelled defects. Nothing else changes.
    sa.Column("removed_at", Time),
    sa.Column("evaluated_at", Time),
    sa.UniqueConstraint("recipe_id", "number"),
)

version_images = sa.Table(
    "version_images",
    metadata,
    sa.Column("version_id", Id, sa.ForeignKey("versions.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("key", Text, nullable=False),
    sa.Index(None, "key"),
)

# The labelled images that a version was taught or tuned with.
version_examples = sa.Table(
    "version_examples",
    metadata,
    sa.Column("version_id", Id, sa.ForeignKey("versions.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("role", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("key", Text, nullable=False, index=True),
    sa.Column("label", JsonText),
    # The label's mask file once more, where retention and backups look for files.
    sa.Column("mask_key", Text, index=True),
)

activations = sa.Table(
    "activations",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    # The activation that a rollback restores. The chain lets rollbacks walk further back.
    sa.Column("returns_to_id", Id, sa.ForeignKey("activations.id")),
    sa.Column("note", Text, nullable=False),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    sa.Index(None, "recipe_id", "id"),
)
