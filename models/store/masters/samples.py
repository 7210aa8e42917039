"""A recipe's masters, and how often it requires a check of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ...detection.records import Verdict
from ...errors import UsageError
from ..audit.trail import Action, record
from ..database import upsert
from ..errors import ConflictError, NotFoundError
from ..files.storage import content_hash
from ..names import canonical, checked_name
from ..recipes import lock_recipe
from ..tables.base import utc_now
from ..tables.masters import master_rules, masters

MAX_MASTERS = 50
MAX_HOURS = 24 * 366
_own = masters.c


@dataclass(frozen=True)
class Master:
    name: str
    """What is written on the physical part."""
    key: str
    expected: Verdict
    whole_frame: bool = False
    """Whether it is meant to be rejected as a whole frame, as a wrong part is."""

    def fault(self, verdict: Verdict, cause: str | None) -> str | None:
        """What is wrong with this verdict. `cause` is an error, or a whole frame's reason."""
        good = self.expected is Verdict.PASS
        which = f"the {'good' if good else 'bad'} master {self.name}"
        if verdict is Verdict.ERROR:
            return f"{which} could not be inspected ({cause})"
        if verdict is not self.expected:
            return f"{which} {'was rejected' if good else 'passed'}"
        # Or a lamp that has failed would pass for a defect that was found.
        if cause and not self.whole_frame:
            return f"{which} was rejected, but not for its defect ({cause})"
        return None

    def to_json(self) -> dict[str, str]:
        return {"name": self.name, "expected": self.expected, "sha256": content_hash(self.key)}


def list_masters(connection: sa.Connection, recipe_id: int) -> list[Master]:
    """In the order that they were added, which is the order of a check."""
    query = sa.select(_own.name, _own.key, _own.expected, _own.whole_frame).order_by(_own.id)
    rows = connection.execute(query.where(_own.recipe_id == recipe_id, _own.removed_at.is_(None)))
    return [Master(row.name, row.key, Verdict(row.expected), row.whole_frame) for row in rows]


def add_masters(connection: sa.Connection, recipe_id: int, new: Sequence[Master]) -> None:
    lock_recipe(connection, recipe_id)
    held = list_masters(connection, recipe_id)
    require_few(len(held) + len(new))
    rule = upsert(connection, master_rules).values(recipe_id=recipe_id)
    connection.execute(rule.on_conflict_do_nothing())
    for master in new:
        name = checked_name(master.name, "the master's name")
        if twin := next((e for e in held if e.name == name or e.key == master.key), None):
            same = "name" if twin.name == name else f"image as {name}"
            raise ConflictError(f"the master {twin.name} has the same {same}: remove it first")
        held.append(master)
        connection.execute(masters.insert(), vars(master) | {"name": name, "recipe_id": recipe_id})
        record(connection, Action.MASTER_ADDED, name, recipe_id=recipe_id, after=master.to_json())


def require_few(count: int) -> None:
    if count > MAX_MASTERS:
        raise UsageError(f"a recipe has at most {MAX_MASTERS} masters, not {count}")


def remove_master(connection: sa.Connection, recipe_id: int, name: str) -> None:
    """Its image stays in storage, since the trail and past checks name it."""
    lock_recipe(connection, recipe_id)
    held = list_masters(connection, recipe_id)
    if (master := next((each for each in held if each.name == canonical(name)), None)) is None:
        known = ", ".join(each.name for each in held) or "none"
        raise NotFoundError(f"there is no master {name!r} (known: {known})")
    if len(held) == 1 and get_interval(connection, recipe_id) is not None:
        raise ConflictError(
            "this is the last master, and the recipe requires a check: add another first, or stop "
            "requiring the check"
        )
    chosen = (_own.recipe_id == recipe_id, _own.name == master.name, _own.removed_at.is_(None))
    connection.execute(masters.update().where(*chosen), {"removed_at": utc_now()})
    before = master.to_json()
    record(connection, Action.MASTER_REMOVED, master.name, recipe_id=recipe_id, before=before)


def get_interval(connection: sa.Connection, recipe_id: int) -> float | None:
    """The hours for which a passed check holds. None if no check is required."""
    query = sa.select(master_rules.c.every_hours).where(master_rules.c.recipe_id == recipe_id)
    return connection.scalar(query)


def set_interval(connection: sa.Connection, recipe_id: int, hours: float | None) -> None:
    if hours is not None and not 0 < hours <= MAX_HOURS:
        raise UsageError(f"the hours must be above 0 and at most {MAX_HOURS}, not {hours:g}")
    lock_recipe(connection, recipe_id)
    if hours is not None and not list_masters(connection, recipe_id):
        raise ConflictError("a check needs masters: add them first (`sparsight masters add`)")
    if (before := get_interval(connection, recipe_id)) != hours:
        update = master_rules.update().where(master_rules.c.recipe_id == recipe_id)
        connection.execute(update, {"every_hours": hours})
        record(
            connection,
            Action.CHECK_INTERVAL_SET,
            "master check",
            recipe_id=recipe_id,
            before={"every_hours": before},
            after={"every_hours": hours},
        )
