"""One row per accepted image, and one per region found in it."""

from typing import Any

import sqlalchemy as sa

from .base import Id, JsonText, Text, Time, metadata, sparse_index

# Results are listed in this order, so each filter's index ends with it.
_ORDER = ("created_at", "id")

inspections = sa.Table(
    "inspections",
    metadata,
    # The id of the job that inspects it.
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("recipe_id", Id, sa.ForeignKey("recipes.id"), nullable=False),
    sa.Column("version_id", Id, sa.ForeignKey("versions.id"), nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("image", Text, nullable=False),
    # Null when the file could not be read, or is no longer kept.
    sa.Column("image_key", Text),
    sa.Column("overlay_key", Text),
    sa.Column("content_hash", Text),
    sa.Column("idempotency_key", Text),
    sa.Column("part_id", Text),
    sa.Column("lot", Text),
    sa.Column("line", Text),
    sa.Column("camera", Text),
    sa.Column("captured_at", Time),
    # The part id or else the file's name, `folded`. In byte order, so that a beginning is a range.
    sa.Column("search_name", Text().with_variant(Text(collation="C"), "postgresql")),
    # Everything below is null until the image has been inspected.
    sa.Column("finished_at", Time),
    sa.Column("verdict", Text),
    sa.Column("score", sa.Double),
    sa.Column("reason", Text),
    sa.Column("error", Text),
    sa.Column("width", sa.Integer),
    sa.Column("height", sa.Integer),
    sa.Column("shift_x_px", sa.Double),
    sa.Column("shift_y_px", sa.Double),
    sa.Column("turn_deg", sa.Double),
    sa.Column("brightness", sa.Double),
    sa.Column("grade", Text),
    sa.Index("ix_inspections_time", *_ORDER),
    sa.Index("ix_inspections_recipe", "recipe_id", *_ORDER),
    sa.Index("ix_inspections_recipe_verdict", "recipe_id", "verdict", *_ORDER),
    sa.Index("ix_inspections_verdict", "verdict", *_ORDER),
    sa.Index("ix_inspections_version", "version_id", *_ORDER),
    sa.Index("ix_inspections_version_verdict", "version_id", "verdict", *_ORDER),
    sparse_index("ix_inspections_part", "part_id", *_ORDER),
    sparse_index("ix_inspections_lot", "lot", *_ORDER),
    sparse_index("ix_inspections_line", "line", *_ORDER),
    sparse_index("ix_inspections_line_recipe", "line", "recipe_id", *_ORDER),
    sparse_index("ix_inspections_camera", "camera", *_ORDER),
    sparse_index("ix_inspections_camera_line", "camera", "line", *_ORDER),
    sparse_index("ix_inspections_search", "search_name"),
    sparse_index("ix_inspections_image", "image_key"),
    sparse_index("ix_inspections_idempotency", "idempotency_key", "recipe_id", unique=True),
)

REGION_FIELDS = (
    *("x", "y", "width", "height", "area_px", "score", "type", "confidence"),
    *("zone", "length_px", "width_px", "length_mm", "width_mm", "area_mm2"),
)
"""The fields of a `Region` that are stored and published."""


def _region_columns() -> list[sa.Column[Any]]:
    owner = sa.ForeignKey("inspections.id", ondelete="CASCADE")
    return [
        sa.Column("inspection_id", Id, owner, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Integer, nullable=False) for name in REGION_FIELDS[:5]),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("type", Text),
        sa.Column("confidence", sa.Double),
        sa.Column("zone", Text),
        *(sa.Column(name, sa.Double) for name in REGION_FIELDS[9:]),
    ]


allowed_regions = sa.Table("allowed_regions", metadata, *_region_columns())

regions = sa.Table(
    "regions",
    metadata,
    *_region_columns(),
    # Copied from the inspection, so that a search by type is served by one index.
    sa.Column("recipe_id", Id, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    # True for an inspection's worst region of each type: counting these counts parts.
    sa.Column("leads_type", sa.Boolean, nullable=False),
    sa.Column("features", JsonText),
    sa.Column("probabilities", JsonText),
    sparse_index("ix_regions_type", "type", "created_at", "inspection_id"),
    sparse_index("ix_regions_type_recipe", "type", "recipe_id", "created_at", "inspection_id"),
)
