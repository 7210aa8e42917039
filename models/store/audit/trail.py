"""Write and read the audit trail. An entry commits with its change, or not at all."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from ..tables.audit import audit_entries
from ..tables.recipes import recipes
from .actors import current_actor

_own = audit_entries.c


class Action(StrEnum):
    """Stored under these values."""

    RECIPE_CREATED = "recipe-created"
    RECIPE_RENAMED = "recipe-renamed"
    RECIPE_DELETED = "recipe-deleted"
    TYPE_RENAMED = "type-renamed"
    TYPE_MERGED = "type-merged"
    VERSION_ADDED = "version-added"
    VERSION_ACTIVATED = "version-activated"
    MODEL_REMOVED = "model-removed"
    APPROVAL_REQUESTED = "approval-requested"
    SECOND_ADMIN_SET = "second-admin-set"
    MASTER_ADDED = "master-added"
    MASTER_REMOVED = "master-removed"
    CHECK_INTERVAL_SET = "check-interval-set"
    CHECK_PASSED = "check-passed"
    CHECK_FAILED = "check-failed"
    TOKEN_CREATED = "token-created"
    TOKEN_REVOKED = "token-revoked"
    RETENTION_SET = "retention-set"
    OUTPUT_SET = "output-set"
    OUTPUT_REMOVED = "output-removed"


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: int
    at: datetime
    who: str
    via: str
    action: str
    recipe: str | None
    subject: str
    changes: dict[str, dict[str, Any]]
    """By name, each value's `from` and `to`."""
    why: str | None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"at": self.at.isoformat()}

    @property
    def worded_changes(self) -> list[str]:
        return [
            f"{name}: {_worded(change['from'])} → {_worded(change['to'])}"
            if change["from"] is not None
            else f"{name}: {_worded(change['to'])}"
            for name, change in self.changes.items()
        ]


def record(
    connection: sa.Connection,
    action: Action,
    subject: str,
    *,
    recipe_id: int | None = None,
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
    note: str | None = None,
) -> None:
    """Call it in the change's transaction. Only the values that differ are kept.

    `note` stands as the reason if the actor gave none.
    """
    actor, old, new = current_actor(), before or {}, after or {}
    if actor.allows_escapes:
        new = {**new, "allow_escapes": True}
    changes = {
        name: {"from": old.get(name), "to": new.get(name)}
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    }
    row = {
        "who": actor.name,
        "via": actor.via,
        "action": action.value,
        "recipe_id": recipe_id,
        "subject": subject,
        "changes": changes,
        "why": actor.why or note,
    }
    name = sa.select(recipes.c.name).where(recipes.c.id == recipe_id).scalar_subquery()
    connection.execute(audit_entries.insert().values(recipe=name), row)


def find_entries(
    connection: sa.Connection,
    *,
    recipe_id: int | None = None,
    who: str | None = None,
    action: Action | None = None,
    subject: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[Entry]:
    """Newest first. `before` is an entry's id."""
    query = sa.select(*(_own[field.name] for field in fields(Entry)))
    equal = {"recipe_id": recipe_id, "who": who, "action": action, "subject": subject}
    query = query.where(*(_own[n] == value for n, value in equal.items() if value is not None))
    if since is not None:
        query = query.where(_own.at >= since)
    if until is not None:
        query = query.where(_own.at < until)
    if before is not None:
        query = query.where(_own.id < before)
    rows = connection.execute(query.order_by(_own.id.desc()).limit(limit))
    return [Entry(**row._mapping) for row in rows]


def _worded(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, str):  # the start of a SHA-256 is enough for the eye
        return value[:12] if re.fullmatch("[0-9a-f]{64}", value) else value
    return json.dumps(value, ensure_ascii=False)
