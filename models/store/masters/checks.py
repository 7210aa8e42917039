"""A check: for a while, a line's images are taken as a recipe's masters, one after another."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from ...detection.records import Verdict
from ...errors import UsageError
from ..audit.actors import current_actor
from ..errors import ConflictError, NotFoundError
from ..inspections.trials import UNCOUNTED_LINES
from ..names import checked_name
from ..recipes import lock_recipe
from ..tables.base import utc_now
from ..tables.masters import master_checks
from .samples import Master, list_masters

PATIENCE = timedelta(minutes=10)
"""How long a check waits for each master. One that is forgotten must not take production parts."""
_own = master_checks.c
_RECENT = sa.select(master_checks).where(
    _own.line == sa.bindparam("of_line"), _own.until > sa.bindparam("now")
)


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


@dataclass
class Shot:
    inspection: int
    part: int | None = None
    """In a cell, one trigger may give several images of a master."""
    verdict: Verdict | None = None
    fault: str | None = None


@dataclass
class Step:
    master: Master
    shots: list[Shot] = field(default_factory=list)

    @property
    def fault(self) -> str | None:
        return next((shot.fault for shot in self.shots if shot.fault), None)

    @property
    def judged(self) -> bool:
        return bool(self.shots) and all(shot.verdict for shot in self.shots)


@dataclass(kw_only=True)
class Check:
    id: int
    recipe_id: int
    line: str
    """Empty for images that name no line."""
    started_by: str
    started_at: datetime
    until: datetime
    steps: list[Step]
    outcome: Outcome | None
    """Failed from the first wrong verdict on, and passed once every master was judged rightly."""
    decided_at: datetime | None

    @property
    def next_step(self) -> Step | None:
        """The master that the next image is taken to show."""
        waiting = (step for step in self.steps if not step.shots)
        return next(waiting, None) if self.until > utc_now() else None

    @property
    def running(self) -> bool:
        judging = any(step.shots and not step.judged for step in self.steps)
        return self.next_step is not None or (judging and self.until > utc_now())

    @property
    def state(self) -> str:
        return self.outcome or ("running" if self.running else "abandoned")

    @property
    def faults(self) -> list[str]:
        return [step.fault for step in self.steps if step.fault]

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "line": self.line or None,
            "state": self.state,
            "next_master": self.next_step and self.next_step.master.name,
            "started_by": self.started_by,
            "started_at": self.started_at.isoformat(),
            "decided_at": self.decided_at and self.decided_at.isoformat(),
            "masters": [
                step.master.to_json()
                | {"inspections": [shot.inspection for shot in step.shots], "fault": step.fault}
                for step in self.steps
            ],
        }


_STEPS = TypeAdapter(list[Step])


def start_check(connection: sa.Connection, recipe_id: int, line: str | None) -> Check:
    """A line runs one check at a time, so this ends any other that waits there."""
    line, now = checked_name(line, "the line") if line else "", utc_now()
    if line in UNCOUNTED_LINES:
        raise UsageError(f"{line!r} is no production line: name the line that the camera is on")
    lock_recipe(connection, recipe_id)
    if not (steps := list(map(Step, list_masters(connection, recipe_id)))):
        raise ConflictError("this recipe has no masters: add some with `sparsight masters add`")
    connection.execute(
        master_checks.update().where(_own.line == line, _own.until > now), {"until": now}
    )
    row = {
        "recipe_id": recipe_id,
        "line": line,
        "started_by": current_actor().name,
        "started_at": now,
        "until": now + PATIENCE,
        "steps": _STEPS.dump_python(steps, mode="json"),
    }
    return _check(connection.execute(master_checks.insert().returning(master_checks), row).one())


def cancel_check(connection: sa.Connection, id: int) -> Check:
    """Images count as production again. A wrong verdict that it has seen still stands."""
    now = utc_now()
    connection.execute(
        master_checks.update().where(_own.id == id, _own.until > now), {"until": now}
    )
    return get_check(connection, id)


def get_check(connection: sa.Connection, id: int, *, lock: bool = False) -> Check:
    query = sa.select(master_checks).where(_own.id == id)
    if (row := connection.execute(query.with_for_update() if lock else query).first()) is None:
        raise NotFoundError(f"there is no master check {id}")
    return _check(row)


def recent_check(connection: sa.Connection, line: str, *, lock: bool = False) -> Check | None:
    """The one, of any recipe, whose time on this line is not up. It may have all its images."""
    query = _RECENT.order_by(_own.id.desc()).limit(1)
    query = query.with_for_update() if lock else query
    row = connection.execute(query, {"of_line": line, "now": utc_now()}).first()
    return None if row is None else _check(row)


def list_checks(
    connection: sa.Connection,
    recipe_id: int,
    *,
    line: str | None = None,
    decided: bool = False,
    limit: int = 20,
) -> list[Check]:
    """Newest first."""
    query = sa.select(master_checks).where(_own.recipe_id == recipe_id)
    if line is not None:
        query = query.where(_own.line == line)
    if decided:
        query = query.where(_own.outcome.is_not(None))
    return list(map(_check, connection.execute(query.order_by(_own.id.desc()).limit(limit))))


def checked_lines(connection: sa.Connection, recipe_id: int) -> list[str]:
    """Those on which a check has had an outcome, or waits now."""
    counts = _own.outcome.is_not(None) | (_own.until > utc_now())
    query = sa.select(_own.line).where(_own.recipe_id == recipe_id, counts)
    return list(connection.scalars(query.distinct()))


def save_check(connection: sa.Connection, check: Check) -> None:
    """It must have been read with `lock`."""
    values = {"until": check.until, "outcome": check.outcome, "decided_at": check.decided_at}
    values |= {"steps": _STEPS.dump_python(check.steps, mode="json")}
    connection.execute(master_checks.update().where(_own.id == check.id), values)


def _check(row: sa.Row[*tuple[Any, ...]]) -> Check:
    read = {
        "steps": _STEPS.validate_python(row.steps),
        "outcome": row.outcome and Outcome(row.outcome),
    }
    return Check(**(row._asdict() | read))
