"""Retention rules, and the inspections that they have expired."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from ..detection.records import Verdict
from ..errors import UsageError
from .audit.trail import Action, record
from .tables.base import utc_now
from .tables.inspections import inspections
from .tables.jobs import jobs
from .tables.operation import HAS_FILES, model_retention, retention_rules
from .tables.parts import part_views, parts

MAX_DAYS = 36_500
_own = inspections.c


@dataclass(frozen=True)
class RetentionRule:
    """How long after its verdict an inspection keeps its files, and its row. None is for ever."""

    verdict: Verdict
    images_days: float | None = None
    results_days: float | None = None

    def __post_init__(self) -> None:
        for days in (self.images_days, self.results_days):
            checked_days(days)
        images, results = self.images_days, self.results_days
        if results is not None and (images is None or images > results):
            raise UsageError(
                f"an image cannot outlive its result: keep images for {results:g} days or fewer"
            )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Expired:
    id: int
    time: datetime
    keys: frozenset[str]


def checked_days(days: float | None) -> float | None:
    if days is not None and not 0 <= days <= MAX_DAYS:
        raise UsageError(f"a number of days runs from 0 to {MAX_DAYS}, not {days}")
    return days


def get_model_days(connection: sa.Connection) -> float | None:
    """How long a version that is out of use keeps its model. None is for ever."""
    return connection.scalar(sa.select(sa.func.max(model_retention.c.days)))


def set_model_days(connection: sa.Connection, days: float | None) -> None:
    _record_days(connection, "models", {"days": get_model_days(connection)}, {"days": days})
    connection.execute(model_retention.delete())
    if checked_days(days) is not None:
        connection.execute(model_retention.insert(), {"days": days})


def get_rules(connection: sa.Connection) -> list[RetentionRule]:
    """One for each verdict."""
    stored = {name: days for name, *days in connection.execute(sa.select(retention_rules))}
    return [RetentionRule(verdict, *stored.get(verdict.value, ())) for verdict in Verdict]


def set_rule(connection: sa.Connection, rule: RetentionRule) -> None:
    name = rule.verdict.value
    (old,) = (each for each in get_rules(connection) if each.verdict == rule.verdict)
    _record_days(connection, name, asdict(old), asdict(rule))
    connection.execute(retention_rules.delete().where(retention_rules.c.verdict == name))
    connection.execute(retention_rules.insert(), asdict(rule) | {"verdict": name})


def _record_days(
    connection: sa.Connection, subject: str, old: dict[str, Any], new: dict[str, Any]
) -> None:
    if old != new:
        before, after = (
            {name: "forever" if days is None else days for name, days in each.items()}
            for each in (old, new)
        )
        record(connection, Action.RETENTION_SET, subject, before=before, after=after)


def expired(
    connection: sa.Connection,
    rule: RetentionRule,
    *,
    results: bool,
    after: Expired | None,
    limit: int,
) -> list[Expired]:
    """The next inspections whose files have expired or, with `results`, whose rows have."""
    days = rule.results_days if results else rule.images_days
    if days is None:
        return []
    cutoff = utc_now() - timedelta(days=days)
    time = _own.created_at if results else _own.finished_at
    query = sa.select(_own.id, time, _own.image_key, _own.overlay_key).where(
        _own.verdict == rule.verdict.value, _own.finished_at < cutoff
    )
    query = query.where(time < cutoff if results else HAS_FILES)
    if after is not None:
        query = query.where(sa.tuple_(time, _own.id) > (after.time, after.id))
    rows = connection.execute(query.order_by(time, _own.id).limit(limit))
    return [Expired(row[0], row[1], frozenset(filter(None, row[2:]))) for row in rows]


def lock_unchanged(
    connection: sa.Connection, rule: RetentionRule, ids: Collection[int]
) -> set[int]:
    """Those that no retry has reopened. Until the commit, nothing can come to refer to them."""
    query = sa.select(_own.id, _own.verdict).where(_own.id.in_(ids))
    rows = connection.execute(query.with_for_update(skip_locked=True))
    return {row.id for row in rows if row.verdict == rule.verdict}


def forget_files(connection: sa.Connection, ids: Collection[int]) -> None:
    update = inspections.update().where(_own.id.in_(ids))
    connection.execute(update, {"image_key": None, "overlay_key": None})


def forget_results(connection: sa.Connection, ids: Collection[int]) -> None:
    """A part goes with the last of its views."""
    views = part_views.c
    seen = connection.scalars(sa.select(views.part).where(views.inspection_id.in_(ids))).all()
    connection.execute(inspections.delete().where(_own.id.in_(ids)))
    unseen = ~sa.exists().where(views.part == parts.c.id)
    connection.execute(parts.delete().where(parts.c.id.in_(seen), unseen))
    connection.execute(jobs.delete().where(jobs.c.id.in_(ids)))
