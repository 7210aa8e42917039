"""What people made of stored results, and who is signed in to the dashboard."""

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, utc_now

_STANDING = sa.text("standing")

# Rows are only added: a change of mind is a new row, and the inspection is never touched.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("inspection_id", Id, sa.ForeignKey("inspections.id"), nullable=False),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    # True for an inspection's latest review.
    sa.Column("standing", sa.Boolean, nullable=False),
    sa.Column("decision", Text, nullable=False),
    # Null once the review is withdrawn.
    sa.Column("defective", sa.Boolean),
    sa.Column("type", Text),
    sa.Column("boxes", JsonText, nullable=False),
    sa.Column("reviewer", Text, nullable=False),
    sa.Column("created_at", Time, nullable=False, default=utc_now),
    # The types of the regions after the worst one, whose type is `type`.
    sa.Column("further_types", JsonText),
    # The review that stood before, which an undo brings back.
    sa.Column("replaces", Id),
    sa.Index(None, "inspection_id", "id"),
    sa.Index(None, "recipe_id", "id"),
    sa.Index(
        "ix_reviews_standing",
        "inspection_id",
        unique=True,
        sqlite_where=_STANDING,
        postgresql_where=_STANDING,
    ),
)

review_claims = sa.Table(
    "review_claims",
    metadata,
    # No foreign key: a claim lasts minutes, and must not hold up retention.
    sa.Column("inspection_id", Id, primary_key=True, autoincrement=False),
    sa.Column("holder", Text, nullable=False),
    sa.Column("reviewer", Text, nullable=False),
    sa.Column("expires_at", Time, nullable=False),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("token_id", Id, sa.ForeignKey("tokens.id", ondelete="CASCADE"), nullable=False),
    sa.Column("expires_at", Time, nullable=False, index=True),
)
