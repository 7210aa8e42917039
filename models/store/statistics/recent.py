"""Figures from the latest few results, and from the work that still waits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ...detection.records import Pose, Verdict
from ..inspections.results import Filter, Result, get_results, select_newest
from ..jobs.records import State
from ..tables.base import utc_now
from ..tables.inspections import inspections, regions
from ..tables.jobs import jobs

_own = inspections.c
_POSE = (_own.shift_x_px, _own.shift_y_px, _own.turn_deg)
_PACE_WINDOW_S = 60
_PACE_RESULTS = 300


@dataclass(frozen=True)
class Reading:
    """What a part says about drift."""

    passed: bool
    score: float
    brightness: float
    pose: Pose


@dataclass(frozen=True)
class Place:
    """A defect's centre with the part's pose undone, as shares of the frame's width and height."""

    inspection_id: int
    x: float
    y: float
    type: str | None
    area_px: int
    score: float


@dataclass(frozen=True)
class Pace:
    """The last minute, or its last 300 results. A latency runs from acceptance to the verdict."""

    per_second: float
    median_latency_s: float | None
    p95_latency_s: float | None
    last_accepted_at: datetime | None
    last_finished_at: datetime | None


@dataclass(frozen=True)
class Backlog:
    """Jobs of one queue that are queued or running."""

    jobs: int = 0
    oldest_s: float = 0.0


def select_produced(
    connection: sa.Connection, wanted: Filter, *columns: Any
) -> sa.Select[*tuple[Any, ...]]:
    """`select_newest` without trial images, unless the filter names their line."""
    return select_newest(connection, replace(wanted, trials=False), *columns)


def latest_result(connection: sa.Connection, wanted: Filter) -> Result | None:
    """The newest part that has its verdict."""
    query = select_produced(connection, wanted, _own.id).where(_own.finished_at.is_not(None))
    found = connection.scalar(query.limit(1))
    return None if found is None else get_results(connection, [found])[0]


def defect_places(connection: sa.Connection, wanted: Filter, *, limit: int = 1000) -> list[Place]:
    """Where the latest rejects have their defects, leaving out frames that were rejected whole."""
    columns = (_own.id, _own.reason, _own.width, _own.height, *_POSE)
    rejects = select_produced(connection, replace(wanted, verdict=Verdict.REJECT), *columns)
    parts = {row.id: row for row in connection.execute(rejects.limit(limit)) if row.reason is None}
    # Not a join, for which PostgreSQL may read every region there is.
    own = regions.c
    query = sa.select(
        *own["inspection_id", "x", "y", "width", "height", "type", "area_px", "score"]
    )
    query = query.where(own.inspection_id.in_(parts))
    if wanted.type is not None:
        query = query.where((own.type == wanted.type).is_(True))
    found = connection.execute(query.order_by(own.inspection_id.desc()).limit(limit))
    return [_place(parts[region.inspection_id], region) for region in found]


def pace(connection: sa.Connection, wanted: Filter) -> Pace:
    newest = select_produced(connection, wanted, _own.created_at, _own.finished_at)
    last_accepted_at = connection.scalar(newest.limit(1))
    done = connection.execute(newest.where(_own.finished_at.is_not(None)).limit(_PACE_RESULTS))
    rows, now = done.all(), utc_now()
    recent = [row for row in rows if (now - row.finished_at).total_seconds() < _PACE_WINDOW_S]
    window_s: float = _PACE_WINDOW_S
    if len(recent) == _PACE_RESULTS:
        window_s = max(0.1, (now - min(row.finished_at for row in recent)).total_seconds())
    latencies_s = sorted((row.finished_at - row.created_at).total_seconds() for row in recent)
    return Pace(
        per_second=len(recent) / window_s,
        median_latency_s=latencies_s[len(recent) // 2] if recent else None,
        p95_latency_s=latencies_s[len(recent) * 19 // 20] if recent else None,
        last_accepted_at=last_accepted_at,
        last_finished_at=max((row.finished_at for row in rows), default=None),
    )


def backlogs(connection: sa.Connection, *, owner: str | None = None) -> dict[str, Backlog]:
    """By queue, for one broker or for all. A queue without work is left out."""
    own = jobs.c
    query = sa.select(own.queue, sa.func.count(), sa.func.min(own.created_at)).where(
        own.state.in_((State.QUEUED, State.RUNNING))
    )
    if owner is not None:
        query = query.where(own.owner == owner)
    rows, now = connection.execute(query.group_by(own.queue)), utc_now()
    return {
        queue: Backlog(count, max(0.0, (now - oldest).total_seconds()))
        for queue, count, oldest in rows
    }


def _place(part: Sequence[Any], region: Sequence[Any]) -> Place:
    _, _, columns, rows, shift_x_px, shift_y_px, turn_deg = part
    inspection_id, left, top, width, height, type, area_px, score = region
    x, y = left + (width - columns) / 2 - shift_x_px, top + (height - rows) / 2 - shift_y_px
    cos, sin = math.cos(math.radians(turn_deg)), math.sin(math.radians(turn_deg))
    x, y = cos * x + sin * y, cos * y - sin * x
    return Place(inspection_id, 0.5 + x / columns, 0.5 + y / rows, type, area_px, score)
