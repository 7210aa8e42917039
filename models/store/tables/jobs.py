"""Jobs, the files that they need, and the workers that run them."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, sparse_index, utc_now

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("queue", Text, nullable=False),
    sa.Column("state", Text, nullable=False),
    # Whose broker carries the message: the fleet's, or that of one process with its own worker.
    sa.Column("owner", Text, nullable=False),
    sa.Column("recipe", Text),
    sa.Column("version_id", Id, sa.ForeignKey("versions.id")),
    sa.Column("parent_id", Id, sa.ForeignKey("jobs.id", ondelete="CASCADE")),
    sa.Column("parent_round", sa.Integer),
    # How many times this job has fanned out, and what it noted for its next step.
    sa.Column("round", sa.Integer, nullable=False, default=0),
    sa.Column("progress", sa.Double, nullable=False, default=0.0),
    sa.Column("progress_after_round", sa.Double, nullable=False, default=0.0),
    sa.Column("stage", Text),
    # Rises with each claim and guards every write of the worker that made the claim.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    # Attempts whose worker fell silent.
    sa.Column("losses", sa.Integer, nullable=False, default=0),
    sa.Column("worker", Text),
    # Both on the database's clock. Zero asks the sweeper to publish.
    sa.Column("lease_until_s", sa.Double),
    sa.Column("published_s", sa.Double, nullable=False),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    sa.Column("started_at", Time),
    sa.Column("finished_at", Time),
    sa.Column("error", Text),
    sa.Column("error_type", Text),
    sa.Column("payload", JsonText, nullable=False),
    # Who asked for it, for the audit trail. An inspection changes nothing, and has none.
    sa.Column("actor", JsonText),
    sa.Column("memo", JsonText),
    sa.Column("result", JsonText),
    sa.Index(None, "state", "owner", "queue", "published_s"),
    sa.Index(None, "kind", "id"),
    sparse_index("ix_jobs_children", "parent_id", "parent_round", "state"),
    # An inspection shares its job's id and outlives the job's row, so no id is used twice.
    sqlite_autoincrement=True,
)

job_files = sa.Table(
    "job_files",
    metadata,
    sa.Column("job_id", Id, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("key", Text, primary_key=True),
    sa.Index(None, "key"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("owner", Text, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("queues", JsonText, nullable=False),
    sa.Column("started_at", Time, nullable=False, default=utc_now),
    sa.Column("alive_until_s", sa.Double, nullable=False),
)
