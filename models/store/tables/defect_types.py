"""Learned defect types, the models fitted to pairs of them, and synthesised samples."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, sparse_index, utc_now

# A version finds its row by `types_key`, so versions that keep the types share everything below.
type_sets = sa.Table(
    "type_sets",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    sa.Column("key", Text, nullable=False),
    sa.Column("report", JsonText, nullable=False),
    # What it was learned from and tested on, to learn it again.
    sa.Column("sources", JsonText, nullable=False),
    sa.UniqueConstraint("key", "recipe_id"),
    sa.Index(None, "key"),
)

# A row for each name that a type has had. Reviews, labels and examples keep the name that they
# were given, and are read through this.
type_names = sa.Table(
    "type_names",
    metadata,
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), primary_key=True),
    # The name as it was given, `folded`.
    sa.Column("spelling", Text, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("digit", sa.Integer),
)

type_files = sa.Table(
    "type_files",
    metadata,
    sa.Column("type_set_id", Id, sa.ForeignKey("type_sets.id"), primary_key=True),
    sa.Column("key", Text, primary_key=True),
    sa.Index(None, "key"),
)

type_pairs = sa.Table(
    "type_pairs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("type_set_id", Id, sa.ForeignKey("type_sets.id"), nullable=False),
    sa.Column("first_type", Text, nullable=False),
    sa.Column("second_type", Text, nullable=False),
    sa.Column("options", JsonText, nullable=False),
    sa.Column("model_key", Text, nullable=False),
    sa.Column("note", Text),
    # The paper's evaluation of this model and its sheet, once asked for.
    sa.Column("evaluation", JsonText),
    sa.Column("held_out_key", Text),
    sa.UniqueConstraint("type_set_id", "first_type", "second_type"),
    sa.Index(None, "model_key"),
    sparse_index("ix_type_pairs_held_out", "held_out_key"),
)

# Only synthesised images are ever kept here, apart from inspections and their statistics.
samples = sa.Table(
    "samples",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("pair_id", Id, sa.ForeignKey("type_pairs.id"), nullable=False),
    # No foreign key: a sample outlives its job's row.
    sa.Column("job_id", Id, nullable=False),
    # The position in the pair's strip; null for a sample of its own.
    sa.Column("frame", sa.Integer),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    sa.Column("key", Text, nullable=False),
    sa.Column("width", sa.Integer, nullable=False),
    sa.Column("height", sa.Integer, nullable=False),
    sa.Column("type", Text, nullable=False),
    sa.Column("confidence", sa.Double, nullable=False),
    sa.Column("probabilities", JsonText, nullable=False),
    sa.Column("features", JsonText, nullable=False),
    sa.Column("on_boundary", sa.Boolean, nullable=False),
    sa.Column("label", Text),
    sa.Column("labelled_by", Text),
    sa.Column("labelled_at", Time),
    # The labels that this one replaced, oldest first. Taking it back restores the last.
    sa.Column("earlier_labels", JsonText),
    # Unlike `labelled_at`, also set when a label is taken back.
    sa.Column("label_changed_at", Time),
    sa.UniqueConstraint("pair_id", "frame"),
    sa.Index(None, "job_id"),
    sa.Index(None, "key"),
    sparse_index("ix_samples_labelled", "labelled_at"),
)
