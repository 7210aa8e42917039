"""Keep specifications, true sizes and allowed defects"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_SIZES = ("length_px", "width_px", "length_mm", "width_mm", "area_mm2")


def _measures() -> list[sa.Column]:
    return [sa.Column("zone", sa.Text()), *(sa.Column(name, sa.Double()) for name in _SIZES)]


def upgrade() -> None:
    op.add_column("versions", sa.Column("specification", sa.Text()))
    op.add_column("inspections", sa.Column("grade", sa.Text()))
    for column in _measures():
        op.add_column("regions", column)
    whole = ("position", "x", "y", "width", "height", "area_px")
    op.create_table(
        "allowed_regions",
        sa.Column(
            "inspection_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in whole),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("type", sa.Text()),
        sa.Column("confidence", sa.Double()),
        *_measures(),
        sa.ForeignKeyConstraint(
            ["inspection_id"],
            ["inspections.id"],
            name=op.f("fk_allowed_regions_inspection_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("inspection_id", "position", name=op.f("pk_allowed_regions")),
    )
