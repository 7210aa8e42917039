"""Give a part its verdict, and keep the running counts of parts in step with its views."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from ...detection.records import Verdict
from .. import outbox
from ..inspections.running_counts import count_part
from ..tables.base import utc_now
from ..tables.inspections import inspections
from ..tables.parts import part_views, parts
from .records import get_part

_WORST_FIRST = (Verdict.ERROR, Verdict.REJECT, Verdict.PASS)
_LOCK_CLASS = 0x5041_5254
_own, _views = parts.c, part_views.c
_TARGET = sa.bindparam("target")
_PART = sa.select(parts).where(_own.id == _TARGET)
_UPDATE = parts.update().where(_own.id == _TARGET)
_UPDATE_VIEW = part_views.update().where(_views.inspection_id == _TARGET)
_VIEWS = (
    sa.select(
        _views.inspection_id, _views.name, *inspections.c["recipe_id", "verdict", "score", "error"]
    )
    .join_from(part_views, inspections)
    .where(_views.part == _TARGET)
    .order_by(_views.inspection_id)
)
_PART_OF_VIEW = sa.select(parts).join(part_views).where(_views.inspection_id == _TARGET)
_PART_ID = sa.select(inspections.c.part_id).where(inspections.c.id == _TARGET)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A part passes only if every view does, and is an error if any view could not be judged."""
    return min(verdicts, key=_WORST_FIRST.index)


def lock_parts(connection: sa.Connection, part_ids: Iterable[str | None]) -> None:
    """Until the commit, no other transaction changes these. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        for key in sorted({zlib.crc32(each.encode()) >> 1 for each in part_ids if each}):
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_CLASS, key)))


def view_changed(connection: sa.Connection, inspection_id: int) -> None:
    """Call in the transaction that gives any inspection its verdict, or takes it back."""
    target = {"target": inspection_id}
    if connection.dialect.name == "postgresql":
        lock_parts(connection, [connection.scalar(_PART_ID, target)])
    part = connection.execute(_PART_OF_VIEW, target).first()
    # A cell decides its own parts, and their views are counted then.
    if part is not None and (part.trigger_number is None or part.verdict is not None):
        settle(connection, part.id)


def overdue_parts(connection: sa.Connection) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The `id` and `part_id` of each that still lacks its verdict when its views' time is up."""
    query = sa.select(_own.id, _own.part_id)
    return connection.execute(
        query.where(_own.due_at < utc_now(), _own.trigger_number.is_(None)).limit(1000)
    ).all()


def settle(connection: sa.Connection, id: int, decision: dict[str, Any] | None = None) -> None:
    """Bring a locked part up to date with its views. `decision` is a cell's, by column.

    A part whose views were named is decided once, and announced to the outputs. Any other has
    the verdict of the views that it has so far.
    """
    target = {"target": id}
    part, views = connection.execute(_PART, target).one(), connection.execute(_VIEWS, target).all()
    count_part(connection, id, -1)
    judged = sorted((v for v in views if v.verdict), key=lambda v: _WORST_FIRST.index(v.verdict))
    leads = {view.recipe_id: view for view in reversed(judged)}
    for view in views:
        outranked = leads.get(view.recipe_id, view) is not view
        counted = {"counted_verdict": view.verdict, "outranked": outranked}
        connection.execute(_UPDATE_VIEW, counted | {"target": view.inspection_id})
    final = part.expected is not None and part.verdict is not None
    values = {} if final else decision or _decision(part, views)
    if values:
        finished_at = values["verdict"] and utc_now()
        connection.execute(_UPDATE, target | values | {"due_at": None, "finished_at": finished_at})
    count_part(connection, id, 1)
    announced = part.expected is not None and not part.is_master
    if values.get("verdict") and announced and outbox.registered(connection):
        body = {"kind": "part", **get_part(connection, id).to_json()}
        outbox.enqueue_message(connection, outbox.OF_A_PART, part.line, body)


def _decision(
    part: sa.Row[*tuple[Any, ...]], views: Sequence[sa.Row[*tuple[Any, ...]]]
) -> dict[str, Any]:
    names = [view.name for view in views]
    if missing := [name for name in part.expected or () if name not in names]:
        if part.due_at is not None and part.due_at > utc_now():
            return {}
        error = f"no image came in time for the view {', '.join(missing)}"
        return {"verdict": Verdict.ERROR.value, "error": error}
    if not all(view.verdict for view in views):
        return {"verdict": None, "score": None, "error": None}
    return {
        "verdict": worst(Verdict(view.verdict) for view in views).value,
        "score": max((view.score for view in views if view.score is not None), default=None),
        "error": next((view.error for view in views if view.error), None),
    }
