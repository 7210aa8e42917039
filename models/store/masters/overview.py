"""A recipe's masters and checks at a glance, for the commands, the pages and the alarms."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..inspections.results import Filter
from ..recipes import get_recipe
from ..statistics.quality import by_line
from ..tables.base import utc_now
from ..tables.masters import master_rules
from ..tables.recipes import recipes
from .checks import Check, checked_lines, list_checks
from .samples import Master, get_interval, list_masters
from .standing import Standing, get_standing

_IN_USE = timedelta(days=1)


@dataclass(frozen=True)
class Overview:
    recipe: str
    masters: list[Master]
    every_hours: float | None
    standings: list[Standing]
    """For each line that has run the recipe in the last day, or has ever checked it."""
    lines_in_use: list[str]
    checks: list[Check]

    def to_json(self) -> dict[str, Any]:
        return {
            "recipe": self.recipe,
            "masters": [master.to_json() for master in self.masters],
            "every_hours": self.every_hours,
            "lines": [standing.to_json() for standing in self.standings],
            "checks": [check.to_json() for check in self.checks],
        }


def get_overview(connection: sa.Connection, name: str) -> Overview:
    recipe = get_recipe(connection, name)
    since = utc_now().replace(second=0, microsecond=0) - _IN_USE
    in_use = [line or "" for line in by_line(connection, Filter(recipe=name, since=since))]
    lines = sorted({*in_use, *checked_lines(connection, recipe.id)})
    return Overview(
        recipe.name,
        list_masters(connection, recipe.id),
        get_interval(connection, recipe.id),
        [get_standing(connection, recipe.id, line) for line in lines],
        in_use,
        list_checks(connection, recipe.id),
    )


def overviews(connection: sa.Connection) -> list[Overview]:
    """Of every recipe that has had masters."""
    query = sa.select(recipes.c.name).join(master_rules).where(recipes.c.deleted_at.is_(None))
    return [get_overview(connection, name) for name in sorted(connection.scalars(query))]
