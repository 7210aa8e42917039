"""Reviews: a person's word on a result, kept beside the verdict and never in its place."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from ...defects.records import FALSE_ALARM, UNKNOWN, type_name
from ...detection.records import Verdict
from ...errors import UsageError
from ..errors import ConflictError
from ..names import checked_name
from ..tables.inspections import inspections
from ..tables.reviews import reviews
from .results import MAX_PAGE, Result, get_results

MAX_BOXES = 50
MIN_BOX_PX = 2
_own = reviews.c


class Decision(StrEnum):
    CONFIRMED = "confirmed"
    """The verdict is right: a reject is defective, and a pass is good."""
    FALSE_ALARM = "false-alarm"
    MISSED = "missed"
    """There is a defect, in each of the boxes, that the detector did not mark."""
    WITHDRAWN = "withdrawn"
    """Takes the last review back."""


@dataclass(frozen=True)
class Box:
    """In the image's own pixels."""

    x: int
    y: int
    width: int
    height: int
    type: str | None = None


@dataclass(frozen=True, kw_only=True)
class Review:
    id: int
    inspection_id: int
    decision: Decision
    defective: bool | None
    """None when withdrawn."""
    type: str | None
    """Of a confirmed reject's worst region, where the reviewer named one."""
    boxes: tuple[Box, ...]
    reviewer: str
    created_at: datetime

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"created_at": self.created_at.isoformat()}


@dataclass(frozen=True)
class Reviewed:
    result: Result
    review: Review


def add_review(
    connection: sa.Connection,
    inspection_id: int,
    decision: Decision,
    *,
    reviewer: str,
    type: str | None = None,
    boxes: Sequence[Box] = (),
) -> Review:
    """Record a review, which from now on stands in place of the inspection's earlier ones."""
    [result] = get_results(connection, [inspection_id])
    defective = _implied(result, decision, type, boxes)
    row = {
        "inspection_id": inspection_id,
        "standing": True,
        "decision": decision.value,
        "defective": defective,
        "type": _checked_type(type),
        "boxes": [asdict(_checked_box(result, box)) for box in boxes],
        "reviewer": reviewer,
    }
    # The lock puts two people who review one part at the same moment in an order.
    lock = sa.select(inspections.c.recipe_id).where(inspections.c.id == inspection_id)
    row["recipe_id"] = connection.scalar(lock.with_for_update(key_share=True))
    earlier = reviews.update().where(_own.inspection_id == inspection_id, _own.standing)
    replaced = connection.scalar(earlier.values(standing=False).returning(_own.decision))
    if decision is Decision.WITHDRAWN and replaced in (None, Decision.WITHDRAWN):
        raise ConflictError(f"inspection {inspection_id} has no review to withdraw")
    return _review(connection.execute(reviews.insert().returning(reviews), row).one())


def review_history(connection: sa.Connection, inspection_id: int) -> list[Review]:
    """Newest first: the first is the one that stands."""
    query = sa.select(reviews).where(_own.inspection_id == inspection_id).order_by(_own.id.desc())
    return list(map(_review, connection.execute(query)))


def standing_reviews(connection: sa.Connection, ids: Sequence[int]) -> dict[int, Review]:
    """By inspection. Those without a review, or with a withdrawn one, are left out."""
    query = sa.select(reviews).where(_own.inspection_id.in_(ids), *_IN_FORCE)
    return {row.inspection_id: _review(row) for row in connection.execute(query)}


def recipe_reviews(connection: sa.Connection, recipe_id: int) -> list[Reviewed]:
    """The latest review of each of a recipe's reviewed parts, withdrawals too, newest first."""
    query = sa.select(reviews).where(_own.recipe_id == recipe_id, _own.standing)
    found: list[Reviewed] = []
    for rows in connection.execute(query.order_by(_own.id.desc())).partitions(MAX_PAGE):
        results = get_results(connection, [row.inspection_id for row in rows])
        found += map(Reviewed, results, map(_review, rows))
    return found


def confirmed_defects(connection: sa.Connection, recipe_id: int, *, limit: int) -> list[Result]:
    """The parts most recently reviewed as defective, missed ones too."""
    query = sa.select(_own.inspection_id).order_by(_own.id.desc()).limit(limit)
    query = query.where(_own.recipe_id == recipe_id, _own.standing, _own.defective)
    return get_results(connection, connection.scalars(query).all())


def reviewed_types(connection: sa.Connection, recipe_id: int) -> list[str]:
    """The types named in a recipe's latest reviews, in the order of their first use."""
    query = sa.select(reviews).where(_own.recipe_id == recipe_id, _own.standing, _own.defective)
    rows = connection.execute(query.order_by(_own.id.desc()).limit(MAX_PAGE)).all()
    names = (n for row in rows[::-1] for n in (row.type, *(box["type"] for box in row.boxes)))
    return list(dict.fromkeys(filter(None, names)))


def is_reviewed(inspection_id: sa.ColumnElement[int]) -> sa.Exists:
    return sa.exists().where(_own.inspection_id == inspection_id, *_IN_FORCE)


_IN_FORCE = (_own.standing, _own.defective.is_not(None))


def _implied(
    result: Result, decision: Decision, type: str | None, boxes: Sequence[Box]
) -> bool | None:
    """Whether the part is defective, if the decision fits the result at all."""
    if result.verdict not in (Verdict.PASS, Verdict.REJECT):
        raise ConflictError(f"inspection {result.id} has no pass or reject to review")
    rejected = result.verdict is Verdict.REJECT
    if decision is Decision.FALSE_ALARM and not rejected:
        raise ConflictError(f"inspection {result.id} passed, so it raised no alarm")
    if (decision is Decision.MISSED) != bool(boxes):
        raise UsageError("a missed defect needs at least one box, and no other decision takes any")
    if len(boxes) > MAX_BOXES:
        raise UsageError(f"a review holds at most {MAX_BOXES} boxes, not {len(boxes)}")
    if type is not None and not (decision is Decision.CONFIRMED and rejected):
        raise UsageError("a type goes with a confirmed reject, or with a missed defect's box")
    implied = {Decision.CONFIRMED: rejected, Decision.FALSE_ALARM: False, Decision.MISSED: True}
    return implied.get(decision)


def _checked_type(text: str | None) -> str | None:
    if text is None:
        return None
    name = type_name(checked_name(text, "the type").strip())
    if name == FALSE_ALARM or name.casefold() == UNKNOWN:
        raise UsageError(f"{name!r} is no type of defect: confirm it, or mark a false alarm")
    return name


def _checked_box(result: Result, box: Box) -> Box:
    spans = ((box.x, box.width, result.width or 0), (box.y, box.height, result.height or 0))
    if any(start < 0 or size < MIN_BOX_PX or start + size > side for start, size, side in spans):
        raise UsageError(
            f"the box {box.width}×{box.height} at ({box.x}, {box.y}) must be at least "
            f"{MIN_BOX_PX} pixels a side and lie within the {result.width}×{result.height} image"
        )
    return replace(box, type=_checked_type(box.type))


def _review(row: sa.Row[Any]) -> Review:
    values = {field.name: row._mapping[field.name] for field in fields(Review)}
    values |= {"decision": Decision(row.decision), "boxes": tuple(Box(**b) for b in row.boxes)}
    return Review(**values)
