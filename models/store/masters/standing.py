"""Where a recipe stands with its master check on one line: fine, due or failed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from ..tables.base import utc_now
from .checks import Check, Outcome, list_checks, recent_check
from .samples import get_interval, list_masters


@dataclass(frozen=True)
class Standing:
    line: str
    every_hours: float | None
    last: Check | None
    """The latest that passed or failed."""

    @property
    def failed(self) -> bool:
        return self.last is not None and self.last.outcome is Outcome.FAILED

    @property
    def valid_until(self) -> datetime | None:
        """None if no check is required, or the last one did not pass."""
        if self.every_hours is None or self.failed or not (self.last and self.last.decided_at):
            return None
        return self.last.decided_at + timedelta(hours=self.every_hours)

    @property
    def due(self) -> bool:
        until = self.valid_until
        return self.every_hours is not None and (until is None or until <= utc_now())

    @property
    def state(self) -> str:
        return "failed" if self.failed else "due" if self.due else "ok"

    def problem(self, recipe: str) -> str | None:
        which = f"the master check of {recipe}" + (f" on line {self.line}" if self.line else "")
        if self.failed and self.last:
            return f"{which} failed: {'; '.join(self.last.faults)}"
        return f"{which} is due" if self.due else None

    def to_json(self) -> dict[str, Any]:
        until = self.valid_until
        return {
            "line": self.line or None,
            "state": self.state,
            "valid_until": until and until.isoformat(),
        }


def get_standing(connection: sa.Connection, recipe_id: int, line: str) -> Standing:
    """A failure stands until a later check passes, or until the recipe has no masters left."""
    last = list_checks(connection, recipe_id, line=line, decided=True, limit=1)
    if last and last[0].outcome is Outcome.FAILED and not list_masters(connection, recipe_id):
        last = []
    return Standing(line, get_interval(connection, recipe_id), last[0] if last else None)


def master_hold(connection: sa.Connection, recipes: dict[int, str], line: str) -> str | None:
    """Why a line with these recipes, named by id, must not run: a check is due or has failed.

    None while a check of one of them waits for a master, which has to reach the camera.
    """
    check = recent_check(connection, line)
    if check is not None and check.next_step and check.recipe_id in recipes:
        return None
    problems = (get_standing(connection, id, line).problem(name) for id, name in recipes.items())
    return next(filter(None, problems), None)
