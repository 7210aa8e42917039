"""Running counts of results, so that no statistic has to read the inspections themselves."""

import sqlalchemy as sa

from .base import Id, Text, metadata

running_counts = sa.Table(
    "tallies",
    metadata,
    # What `value` is: a verdict, a defect type or a band of scores.
    sa.Column("measure", Text, primary_key=True),
    # Empty in the rows that count all lots together.
    sa.Column("lot", Text, primary_key=True),
    # A stretch of time and its length in one number: see `time_buckets`.
    sa.Column("slot", sa.BigInteger, primary_key=True),
    sa.Column("recipe_id", Id, primary_key=True),
    sa.Column("version_id", Id, primary_key=True),
    sa.Column("line", Text, primary_key=True),
    sa.Column("camera", Text, primary_key=True),
    sa.Column("value", Text, primary_key=True),
    # A row stays locked until its commit is on disk, so workers share a count among a few rows.
    sa.Column("shard", sa.Integer, primary_key=True),
    sa.Column("parts", sa.BigInteger, nullable=False),
    # The highest id counted here, which orders lots by how recently they ran.
    sa.Column("latest", Id, nullable=False),
    sa.Index(
        "ix_tallies_lots",
        "measure",
        "slot",
        sqlite_where=sa.text("lot <> ''"),
        postgresql_where=sa.text("lot <> ''"),
    ),
    sqlite_with_rowid=False,
)
