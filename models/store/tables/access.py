"""Who may use the HTTP service, and which of their requests have already been carried out."""

import sqlalchemy as sa

from .base import Id, Text, Time, metadata, utc_now

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("role", Text, nullable=False),
    sa.Column("digest", Text, nullable=False, unique=True),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    sa.Column("expires_at", Time),
    sa.Column("revoked_at", Time),
    sa.Index(
        "ix_tokens_name",
        "name",
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    ),
)

job_requests = sa.Table(
    "job_requests",
    metadata,
    # The request's Idempotency-Key, and the digest of all that it asked for.
    sa.Column("name", Text, primary_key=True),
    sa.Column("digest", Text, nullable=False),
    # Null while the first request with this key is still being served.
    sa.Column("job_id", Id, sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    sa.Column("reserved_s", sa.Double, nullable=False),
)
