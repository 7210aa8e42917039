"""The cameras that have sent images lately, each on its line, and what each one sent last."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from ...detection.records import Pose, Verdict
from ..inspections.results import Filter, select_newest
from ..inspections.running_counts import Measure
from ..tables.inspections import allowed_regions, inspections
from .counts import read_counts
from .recent import Reading

_own = inspections.c


@dataclass(frozen=True)
class Source:
    """One camera on one line. Either is None where the images did not name it."""

    line: str | None
    camera: str | None
    latest_id: int
    """Of its latest image that has a verdict, as are the next two."""
    latest_at: datetime
    version_id: int

    @property
    def name(self) -> str:
        """Empty if neither is named."""
        named = (self.camera and f"camera {self.camera}", self.line and f"line {self.line}")
        return " on ".join(filter(None, named))


def find_sources(
    connection: sa.Connection, wanted: Filter, *, each_recipe: bool = False
) -> list[Source]:
    """In order of line and camera. With `each_recipe`, a camera is listed once for each it ran."""
    by = ["line", "camera", *["recipe_id"] * each_recipe]
    latest: dict[tuple[Any, ...], int] = {}
    for row in read_counts(connection, Measure.VERDICT, wanted, by=by):
        key = tuple(getattr(row, name) for name in by)
        latest[key] = max(latest.get(key, 0), row.latest)
    query = sa.select(*_own["line", "camera", "id", "created_at", "version_id"])
    rows = connection.execute(query.where(_own.id.in_(latest.values())))
    return sorted((Source(*row) for row in rows), key=lambda s: (s.line or "", s.camera or ""))


def select_sent(
    connection: sa.Connection, source: Source, wanted: Filter, *columns: Any
) -> sa.Select[*tuple[Any, ...]]:
    """Its images that match, newest first."""
    own = replace(wanted, line=source.line, camera=source.camera)
    unnamed = [_own[name].is_(None) for name in ("line", "camera") if getattr(own, name) is None]
    return select_newest(connection, own, *columns).where(*unnamed)


def source_readings(
    connection: sa.Connection, source: Source, wanted: Filter, *, limit: int
) -> list[Reading]:
    """Its latest parts that have a score, passed or not, oldest first. Name a version."""
    # Asked for more than there are, the search would go on through every other source's results.
    limit = min(
        limit,
        sum(
            row.parts
            for row in read_counts(connection, Measure.VERDICT, wanted, by=["line", "camera"])
            if (row.line or None, row.camera or None) == (source.line, source.camera)
            and row.value != Verdict.ERROR
        ),
    )
    columns = _own["verdict", "score", "brightness", "shift_x_px", "shift_y_px", "turn_deg"]
    own = replace(wanted, until=source.latest_at + timedelta.resolution)
    # The score of a pass with allowed defects says how large they are, and not how near the limit.
    plain = ~sa.exists().where(allowed_regions.c.inspection_id == _own.id).correlate(inspections)
    query = select_sent(connection, source, own, plain, *columns).where(_own.score.is_not(None))
    rows = connection.execute(query.limit(limit)).all()
    return [
        Reading(verdict == Verdict.PASS and is_plain, score, brightness, Pose(*pose))
        for is_plain, verdict, score, brightness, *pose in rows[::-1]
    ]
