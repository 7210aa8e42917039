"""What a cell stores: a part for each trigger, and its own state for the dashboard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..database import upsert
from ..tables.base import utc_now
from ..tables.parts import cells, parts

_own = parts.c
_OF_A_CELL = (_own.line == sa.bindparam("cell"), _own.trigger_number.is_not(None))
_SAME = sa.select(_own.id).where(
    _own.created_at == sa.bindparam("created_at"),
    (_own.line == sa.bindparam("line")).is_(True),  # a form that no index serves
    _own.trigger_number == sa.bindparam("trigger_number"),
)
_INSERT = parts.insert().returning(_own.id)


@dataclass(frozen=True)
class NewPart:
    line: str
    part_id: str | None
    expected: list[str]
    created_at: datetime
    due_at: datetime
    trigger_number: int
    product: int


def open_part(connection: sa.Connection, part: NewPart) -> int:
    """Safe to repeat, after a commit whose answer was lost."""
    row = vars(part)
    return connection.scalar(_SAME, row) or connection.execute(_INSERT, row).scalar_one()


def open_parts(connection: sa.Connection, cell: str) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The `id` and `due_at` of each that has no verdict."""
    query = sa.select(_own.id, _own.due_at).where(_own.due_at.is_not(None), *_OF_A_CELL)
    return connection.execute(query.order_by(_own.id), {"cell": cell}).all()


def last_trigger(connection: sa.Connection, cell: str) -> int:
    query = sa.select(_own.trigger_number).where(*_OF_A_CELL).order_by(_own.id.desc())
    return connection.scalar(query.limit(1), {"cell": cell}) or 0


def latest_cycles(
    connection: sa.Connection, cell: str, limit: int
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The `id`, `verdict` and `cycle_ms` of its decided parts, newest first."""
    query = sa.select(*_own["id", "verdict", "cycle_ms"]).order_by(_own.id.desc()).limit(limit)
    query = query.where(*_OF_A_CELL, _own.verdict.is_not(None))
    return connection.execute(query, {"cell": cell}).all()


def save_state(connection: sa.Connection, cell: str, state: Mapping[str, Any]) -> None:
    values = {"state": state, "seen_at": utc_now()}
    insert = upsert(connection, cells).values(name=cell, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=values))


def cell_states(
    connection: sa.Connection, *, since: datetime
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The `name`, `state` and `seen_at` of each cell that has run since then."""
    query = sa.select(cells).where(cells.c.seen_at >= since).order_by(cells.c.name)
    return connection.execute(query).all()
