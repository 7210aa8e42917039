"""Write inspections: the accepted image first, and its one result later."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ...detection.records import Inspection, Region, Verdict
from ...errors import UsageError
from ..files.storage import content_hash
from ..names import checked_name, file_name, folded
from ..recipes import Version
from ..tables.base import utc_now
from ..tables.inspections import REGION_FIELDS, allowed_regions, inspections, regions
from .running_counts import count_result, uncount_error

VIEWS_WITHIN_S = 60.0
MAX_VIEWS_WITHIN_S = 86_400
MAX_VIEWS = 64


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What the line knows about an image."""

    part_id: str | None = None
    lot: str | None = None
    line: str | None = None
    camera: str | None = None
    captured_at: datetime | None = None

    def __post_init__(self) -> None:
        for name in ("part_id", "lot", "line", "camera"):
            value = getattr(self, name)
            object.__setattr__(self, name, checked_name(value, name) if value else None)
        if self.captured_at is not None and self.captured_at.tzinfo is None:
            raise UsageError(f"captured_at {self.captured_at.isoformat()} has no time zone")


@dataclass(frozen=True, kw_only=True)
class NewInspection:
    """An image handed in: still to be `read`, stored under `key`, or unfit, for an `error`."""

    name: str
    read: Callable[[], bytes] | None = None
    """Called only if the image is to be stored."""
    key: str | None = None
    error: str | None = None
    origin: Origin = Origin()
    idempotency_key: str | None = None
    """Unique within the recipe: the database refuses a second image with this key."""
    folder: str | None = None
    """The hot folder that it came from, which stands for its camera if none is named."""
    old: bool = False
    """Whether it lay in that folder from the start, and so is taken out of turn."""
    views: tuple[str, ...] = ()
    """The cameras that its part must be seen by, from `checked_views`."""
    views_within_s: float = VIEWS_WITHIN_S
    """How long after its part's first view the others may come."""
    part: int | None = None
    """Its part's row, if a cell has made that already."""

    def __post_init__(self) -> None:
        if self.idempotency_key is not None:
            key = checked_name(self.idempotency_key, "the idempotency key")
            object.__setattr__(self, "idempotency_key", key)

    @property
    def content_hash(self) -> str | None:
        if self.key is None and self.read is not None:
            return hashlib.sha256(self.read()).hexdigest()
        return self.key and content_hash(self.key)


def checked_views(listed: str | None, *, camera: str | None, has_part_id: bool) -> tuple[str, ...]:
    """The names in a list such as `top,side`, for an image that is one of these views."""
    if not listed:
        return ()
    views = tuple(dict.fromkeys(checked_name(n.strip(), "a view") for n in listed.split(",")))
    if len(views) > MAX_VIEWS:
        raise UsageError(f"a part has at most {MAX_VIEWS} views, not {len(views)}")
    if not has_part_id:
        raise UsageError("views need a part id, which says which images belong together")
    if camera not in views:
        raise UsageError(f"the camera must be one of the views: {', '.join(views)}")
    return views


@dataclass(frozen=True)
class Evidence:
    """What a region's type was decided from."""

    features: Sequence[float]
    probabilities: Mapping[str, float]


@dataclass(frozen=True)
class AcceptedImage:
    id: int
    content_hash: str | None


_FINISH = (
    inspections.update()
    .where(inspections.c.id == sa.bindparam("target"), inspections.c.verdict.is_(None))
    .returning(inspections.c.recipe_id, inspections.c.created_at)
)
_INSERT = inspections.insert()
_INSERT_REGION = regions.insert()


def add_inspections(
    connection: sa.Connection, version: Version, images: Mapping[int, NewInspection]
) -> None:
    """Record accepted images, each under the id of its job."""
    shared = {"recipe_id": version.recipe_id, "version_id": version.id, "created_at": utc_now()}
    rows = [
        {
            "id": job_id,
            "image": image.name,
            "image_key": image.key,
            "content_hash": image.content_hash,
            "idempotency_key": image.idempotency_key,
            "search_name": folded(image.origin.part_id or file_name(image.name)),
            **vars(image.origin),
            **shared,
        }
        for job_id, image in images.items()
    ]
    if rows:
        connection.execute(_INSERT, rows)


def already_accepted(
    connection: sa.Connection, recipe_id: int, idempotency_keys: Sequence[str]
) -> dict[str, AcceptedImage]:
    if not idempotency_keys:
        return {}
    columns = inspections.c
    # The recipe is compared here, so that no planner prefers its index to the key's.
    rows = connection.execute(
        sa.select(
            columns.idempotency_key, columns.id, columns.content_hash, columns.recipe_id
        ).where(columns.idempotency_key.in_(idempotency_keys))
    )
    return {
        row.idempotency_key: AcceptedImage(row.id, row.content_hash)
        for row in rows
        if row.recipe_id == recipe_id
    }


def record_result(
    connection: sa.Connection,
    inspection_id: int,
    inspection: Inspection,
    *,
    shape: Sequence[int],
    evidence: Sequence[Evidence] = (),
    overlay_key: str | None = None,
) -> None:
    """`shape` is the image's. `evidence` has one per region, or none if the recipe has no types."""
    values = {
        "target": inspection_id,
        "finished_at": utc_now(),
        "verdict": inspection.verdict.value,
        "score": float(inspection.score),
        "reason": inspection.reason,
        "grade": inspection.grade,
        "brightness": float(inspection.brightness),
        "width": shape[1],
        "height": shape[0],
        "overlay_key": overlay_key,
        **{name: float(value) for name, value in vars(inspection.pose).items()},
    }
    shared = connection.execute(_FINISH, values).one()._asdict()
    rows, seen = [], set()
    for position, region in enumerate(inspection.regions):
        typed = evidence[position] if evidence else None
        rows.append(
            {
                **_region_row(inspection_id, position, region),
                "leads_type": region.type not in seen,
                "features": typed and list(typed.features),
                "probabilities": typed and dict(typed.probabilities),
                **shared,
            }
        )
        seen.add(region.type)
    if rows:
        connection.execute(_INSERT_REGION, rows)
    if inspection.allowed:
        rows = [_region_row(inspection_id, *each) for each in enumerate(inspection.allowed)]
        connection.execute(allowed_regions.insert(), rows)
    count_result(connection, inspection_id)


def _region_row(inspection_id: int, position: int, region: Region) -> dict[str, Any]:
    return {
        **{name: getattr(region, name) for name in REGION_FIELDS},
        **{n: int(getattr(region, n)) for n in ("x", "y", "width", "height", "area_px")},
        "score": float(region.score),
        "inspection_id": inspection_id,
        "position": position,
    }


def record_error(connection: sa.Connection, inspection_id: int, error: str) -> None:
    values = {"finished_at": utc_now(), "verdict": Verdict.ERROR.value, "error": error}
    if connection.execute(_FINISH, values | {"target": inspection_id}).all():
        count_result(connection, inspection_id)


def clear_error(connection: sa.Connection, inspection_id: int) -> bool:
    """Make an error pending again, if its image is kept. A pass or a reject is never undone."""
    columns = inspections.c
    chosen = (columns.id == inspection_id, columns.verdict == Verdict.ERROR)
    kept = sa.select(columns.image_key).where(*chosen).with_for_update(key_share=True)
    if connection.scalar(kept) is None:
        return False
    uncount_error(connection, inspection_id)
    pending = {"finished_at": None, "verdict": None, "error": None}
    connection.execute(inspections.update().where(*chosen), pending)
    return True
