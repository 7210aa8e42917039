"""Keep the examples that a version was taught"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "version_examples",
        sa.Column(
            "version_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("mask_key", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["version_id"], ["versions.id"], name=op.f("fk_version_examples_version_id")
        ),
        sa.PrimaryKeyConstraint("version_id", "position", name=op.f("pk_version_examples")),
    )
    with op.batch_alter_table("version_examples", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_version_examples_key"), ["key"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_version_examples_mask_key"), ["mask_key"], unique=False
        )
