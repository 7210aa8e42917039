"""Reviews: a person's word on a result, kept beside the verdict and never in its place."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from ...defects.records import FALSE_ALARM
from ...detection.records import Verdict
from ...errors import UsageError
from ..errors import ConflictError, NotFoundError
from ..learning.type_names import Spellings, add_type_names, checked_type
from ..tables.inspections import inspections
from ..tables.reviews import reviews
from .results import MAX_PAGE, Result, get_results

MAX_BOXES = 50
MIN_BOX_PX = 2
NO_REVIEW = 0
"""As `replaces`: the reviewer saw the part without a review."""
_own = reviews.c


class Decision(StrEnum):
    CONFIRMED = "confirmed"
    """The verdict is right: a reject is defective, and a pass is good."""
    FALSE_ALARM = "false-alarm"
    MISSED = "missed"
    """There is a defect, in each of the boxes, that the detector did not mark."""
    WITHDRAWN = "withdrawn"
    """Takes one's own review back. The one that it had replaced stands again."""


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
    """Of a defective reject's worst region, where the reviewer named one."""
    region_types: tuple[str | None, ...]
    """Of its regions in order, up to the last that was named. One may be `FALSE_ALARM`."""
    boxes: tuple[Box, ...]
    reviewer: str
    created_at: datetime
    replaces: int | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"created_at": self.created_at.isoformat()}


@dataclass(frozen=True)
class Reviewed:
    result: Result
    review: Review

    @property
    def typed_boxes(self) -> list[Box]:
        """The missed defects and the regions to which the reviewer gave a type."""
        regions = () if self.result.reason else self.result.regions
        named = zip(regions, self.review.region_types, strict=False)
        boxes = [Box(each.x, each.y, each.width, each.height, name) for each, name in named]
        return [box for box in (*self.review.boxes, *boxes) if box.type]


def add_review(
    connection: sa.Connection,
    inspection_id: int,
    decision: Decision,
    *,
    reviewer: str,
    type: str | None = None,
    region_types: Sequence[str | None] | None = None,
    boxes: Sequence[Box] | None = None,
    replaces: int | None = None,
) -> Review:
    """Record a review, which from now on stands in place of the inspection's earlier one.

    While the part stays defective, it keeps the types and the boxes that are not given anew.
    `replaces` is the id of the review that the reviewer saw. Only their own may go unnamed.
    """
    [result] = get_results(connection, [inspection_id])
    defective = _implied(result, decision, boxes or ())
    # The lock puts two people who review one part at the same moment in an order.
    lock = sa.select(inspections.c.recipe_id).where(inspections.c.id == inspection_id)
    recipe_id = connection.execute(lock.with_for_update(key_share=True)).scalar_one()
    earlier = standing_reviews(connection, [inspection_id]).get(inspection_id)
    kept = earlier if earlier and earlier.defective and defective else None
    types = _region_types(result, defective, type, region_types, kept)
    if boxes is None:
        boxes = kept.boxes if kept else ()
    boxes = [_checked_box(result, box) for box in boxes]
    if not boxes and types and types == [FALSE_ALARM] * len(result.regions):
        raise UsageError("every region is called a false alarm: mark the part as a false alarm")
    _require_seen(inspection_id, earlier, decision, reviewer, replaces)

    add_type_names(connection, recipe_id, filter(None, [*types, *(box.type for box in boxes)]))
    row = {
        "inspection_id": inspection_id,
        "recipe_id": recipe_id,
        "decision": (Decision.MISSED if boxes else decision).value,
        "defective": defective,
        "type": types[0] if types else None,
        "further_types": types[1:],
        "boxes": [asdict(box) for box in boxes],
        "reviewer": reviewer,
        "replaces": earlier and earlier.id,
    }
    added = _append(connection, row)
    if decision is Decision.WITHDRAWN and earlier and earlier.replaces:
        query = sa.select(reviews).where(_own.id == earlier.replaces, _own.defective.is_not(None))
        if before := connection.execute(query).first():
            # As a new row, so that the newest is always the one that stands.
            _append(connection, {k: v for k, v in before._asdict().items() if k != "id"})
    return _reviews(connection, [added])[0]


def get_review(connection: sa.Connection, review_id: int) -> Review:
    found = _reviews(connection, connection.execute(sa.select(reviews).where(_own.id == review_id)))
    if not found:
        raise NotFoundError(f"there is no review {review_id}")
    return found[0]


def review_history(connection: sa.Connection, inspection_id: int) -> list[Review]:
    """Newest first: the first is the one that stands."""
    query = sa.select(reviews).where(_own.inspection_id == inspection_id).order_by(_own.id.desc())
    return _reviews(connection, connection.execute(query))


def standing_reviews(connection: sa.Connection, ids: Sequence[int]) -> dict[int, Review]:
    """By inspection. Those without a review, or with a withdrawn one, are left out."""
    query = sa.select(reviews).where(_own.inspection_id.in_(ids), *_IN_FORCE)
    return {each.inspection_id: each for each in _reviews(connection, connection.execute(query))}


def recipe_reviews(connection: sa.Connection, recipe_id: int) -> list[Reviewed]:
    """The latest review of each of a recipe's reviewed parts, withdrawals too, newest first."""
    query = sa.select(reviews).where(_own.recipe_id == recipe_id, _own.standing)
    found: list[Reviewed] = []
    for rows in connection.execute(query.order_by(_own.id.desc())).partitions(MAX_PAGE):
        results = get_results(connection, [row.inspection_id for row in rows])
        found += map(Reviewed, results, _reviews(connection, rows))
    return found


def confirmed_defects(connection: sa.Connection, recipe_id: int, *, limit: int) -> list[Result]:
    """The parts most recently reviewed as defective, missed ones too."""
    query = sa.select(_own.inspection_id).order_by(_own.id.desc()).limit(limit)
    query = query.where(_own.recipe_id == recipe_id, _own.standing, _own.defective)
    return get_results(connection, connection.scalars(query).all())


def is_reviewed(inspection_id: sa.ColumnElement[int]) -> sa.Exists:
    return sa.exists().where(_own.inspection_id == inspection_id, *_IN_FORCE)


_IN_FORCE = (_own.standing, _own.defective.is_not(None))


def _append(connection: sa.Connection, row: dict[str, Any]) -> sa.Row[Any]:
    earlier = reviews.update().where(_own.inspection_id == row["inspection_id"], _own.standing)
    connection.execute(earlier.values(standing=False))
    return connection.execute(reviews.insert().returning(reviews), row | {"standing": True}).one()


def _require_seen(
    id: int, earlier: Review | None, decision: Decision, reviewer: str, replaces: int | None
) -> None:
    """Nobody's review is replaced by one who has not seen it, or taken back by another."""
    if earlier is None:
        if decision is Decision.WITHDRAWN:
            raise ConflictError(f"inspection {id} has no review to withdraw")
        if replaces:
            raise ConflictError(f"review {replaces} does not stand on inspection {id}: look again")
        return
    own = earlier.reviewer == reviewer
    found = f"{earlier.reviewer} has reviewed inspection {id} as {earlier.decision}"
    if decision is Decision.WITHDRAWN and not own:
        raise ConflictError(f"{found}, and only they can take that back")
    if replaces is None and not own:
        raise ConflictError(f"{found}: to replace that review, send `replaces` {earlier.id}")
    if replaces not in (None, earlier.id):
        raise ConflictError(f"{found} meanwhile, so yours was not recorded: open the part again")


def _region_types(
    result: Result,
    defective: bool | None,
    worst: str | None,
    given: Sequence[str | None] | None,
    kept: Review | None,
) -> list[str | None]:
    if worst is not None and given is not None:
        raise UsageError("give `type` for the worst region or `region_types` for all, not both")
    if given is None:
        given = kept.region_types if kept else ()
    types = [name and checked_type(name, may_be_false_alarm=True) for name in given]
    if worst is not None:
        types[:1] = [checked_type(worst)]
    while types and not types[-1]:
        types.pop()
    if types and not (defective and result.verdict is Verdict.REJECT):
        raise UsageError("a type goes with a confirmed reject, or with a missed defect's box")
    if len(types) > len(result.regions):
        raise UsageError(f"there are {len(types)} types for {len(result.regions)} regions")
    return types


def _implied(result: Result, decision: Decision, boxes: Sequence[Box]) -> bool | None:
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
    implied = {Decision.CONFIRMED: rejected, Decision.FALSE_ALARM: False, Decision.MISSED: True}
    return implied.get(decision)


def _checked_box(result: Result, box: Box) -> Box:
    spans = ((box.x, box.width, result.width or 0), (box.y, box.height, result.height or 0))
    if any(start < 0 or size < MIN_BOX_PX or start + size > side for start, size, side in spans):
        raise UsageError(
            f"the box {box.width}×{box.height} at ({box.x}, {box.y}) must be at least "
            f"{MIN_BOX_PX} pixels a side and lie within the {result.width}×{result.height} image"
        )
    return box if box.type is None else replace(box, type=checked_type(box.type))


def _reviews(connection: sa.Connection, found: Iterable[sa.Row[Any]]) -> list[Review]:
    """With their types under today's names."""
    rows = list(found)
    spellings = {id: Spellings(connection, id) for id in {row.recipe_id for row in rows}}
    return [_review(row, spellings[row.recipe_id]) for row in rows]


def _review(row: sa.Row[Any], spelled: Spellings) -> Review:
    types = [name and spelled(name) for name in (row.type, *(row.further_types or ()))]
    boxes = (Box(**box | {"type": box["type"] and spelled(box["type"])}) for box in row.boxes)
    values = {field.name: row._mapping.get(field.name) for field in fields(Review)}
    read: dict[str, Any] = values | {"decision": Decision(row.decision), "boxes": tuple(boxes)}
    return Review(**read | {"type": types[0], "region_types": tuple(types) if any(types) else ()})
