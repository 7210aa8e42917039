"""A recipe may need two admins for an activation: the first asks, and another does the same."""

from dataclasses import dataclass

import sqlalchemy as sa

from ..database import upsert
from ..names import folded
from ..tables.audit import second_admin_rules
from .actors import current_actor
from .trail import Action, record

_own = second_admin_rules.c


@dataclass(frozen=True)
class SecondAdminRule:
    required: bool = False
    requested_number: int | None = None
    """The version that waits for a second admin."""
    requested_by: str | None = None
    end_requested_by: str | None = None
    """Who has asked to turn the rule off."""


def get_rule(connection: sa.Connection, recipe_id: int) -> SecondAdminRule:
    query = sa.select(_own.requested_number, _own.requested_by, _own.end_requested_by)
    row = connection.execute(query.where(_own.recipe_id == recipe_id)).first()
    return SecondAdminRule() if row is None else SecondAdminRule(True, *row)


def set_required(connection: sa.Connection, recipe_id: int, required: bool) -> SecondAdminRule:
    """One admin turns it on. Turning it off takes two, or it would guard nothing."""
    rule = get_rule(connection, recipe_id)
    before = {"second_admin": rule.required}
    after: dict[str, object] = {"second_admin": required}
    if required:
        insert = upsert(connection, second_admin_rules).values(recipe_id=recipe_id)
        withdrawn = {"end_requested_by": None}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["recipe_id"], set_=withdrawn)
        )
    elif _is_another(rule.end_requested_by):
        connection.execute(second_admin_rules.delete().where(_own.recipe_id == recipe_id))
        after["requested_by"] = rule.end_requested_by
    elif rule.required:
        _update(connection, recipe_id, end_requested_by=current_actor().name)
    now = get_rule(connection, recipe_id)
    if now != rule:
        asked = now.end_requested_by is not None
        action = Action.APPROVAL_REQUESTED if asked else Action.SECOND_ADMIN_SET
        record(connection, action, "second admin", recipe_id=recipe_id, before=before, after=after)
    return now


def consent(connection: sa.Connection, recipe_id: int, number: int, note: str) -> list[str] | None:
    """The admins who have asked before the actor, if the version may go live: none or one.

    Otherwise None, and the actor's request replaces any earlier one. The recipe must be locked.
    """
    rule = get_rule(connection, recipe_id)
    if not rule.required:
        return []
    if rule.requested_number == number and _is_another(rule.requested_by):
        _update(connection, recipe_id, requested_number=None, requested_by=None)
        return [str(rule.requested_by)]
    _update(connection, recipe_id, requested_number=number, requested_by=current_actor().name)
    subject = f"version {number}"
    record(connection, Action.APPROVAL_REQUESTED, subject, recipe_id=recipe_id, note=note)
    return None


def _is_another(name: str | None) -> bool:
    return name is not None and folded(name) != folded(current_actor().name)


def _update(connection: sa.Connection, recipe_id: int, **values: object) -> None:
    connection.execute(second_admin_rules.update().where(_own.recipe_id == recipe_id), values)
