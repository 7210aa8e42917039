"""Keep parts with their views, and cells"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "cells",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_cells")),
    )
    op.create_table(
        "parts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("part_id", sa.Text(), nullable=True),
        sa.Column("lot", sa.Text(), nullable=True),
        sa.Column("line", sa.Text(), nullable=True),
        sa.Column("expected", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("trigger_number", sa.Integer(), nullable=True),
        sa.Column("product", sa.Integer(), nullable=True),
        sa.Column("fault", sa.Integer(), nullable=True),
        sa.Column("cycle_ms", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_parts")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("parts", schema=None) as batch_op:
        batch_op.create_index(
            "ix_parts_due",
            ["due_at"],
            unique=False,
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        )
        batch_op.create_index(
            "ix_parts_line",
            ["line", "id"],
            unique=False,
            sqlite_where=sa.text("line IS NOT NULL"),
            postgresql_where=sa.text("line IS NOT NULL"),
        )
        batch_op.create_index(
            "ix_parts_part",
            ["part_id", "id"],
            unique=False,
            sqlite_where=sa.text("part_id IS NOT NULL"),
            postgresql_where=sa.text("part_id IS NOT NULL"),
        )
        batch_op.create_index("ix_parts_time", ["created_at"], unique=False)

    op.create_table(
        "part_views",
        sa.Column(
            "inspection_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("part", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("counted_verdict", sa.Text(), nullable=True),
        sa.Column("outranked", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["inspection_id"],
            ["inspections.id"],
            name=op.f("fk_part_views_inspection_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["part"], ["parts.id"], name=op.f("fk_part_views_part")),
        sa.PrimaryKeyConstraint("inspection_id", name=op.f("pk_part_views")),
    )
    with op.batch_alter_table("part_views", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_part_views_part"), ["part"], unique=False)
