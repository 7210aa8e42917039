"""Read parts, each with its views."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ...detection.records import Verdict
from ...errors import UsageError
from ..errors import NotFoundError
from ..inspections.results import Result, get_results
from ..names import canonical
from ..tables.parts import part_views, parts

MAX_PARTS = 200
_own = parts.c


@dataclass(frozen=True, kw_only=True)
class Part:
    """`verdict` is None until it is decided. The last four fields are a cell's."""

    id: int
    part_id: str | None
    lot: str | None
    line: str | None
    verdict: Verdict | None
    score: float | None
    error: str | None
    views: dict[str, Result]
    missing: tuple[str, ...]
    created_at: datetime
    finished_at: datetime | None
    trigger: int | None
    product: int | None
    fault: int | None
    cycle_ms: float | None

    def to_json(self) -> dict[str, Any]:
        """The one public form of a part."""
        return vars(self) | {
            "views": {name: result.to_json() for name, result in self.views.items()},
            "missing": list(self.missing),
            "created_at": self.created_at.isoformat(),
            "finished_at": self.finished_at and self.finished_at.isoformat(),
        }


def get_part(connection: sa.Connection, id: int) -> Part:
    found = _parts(connection, connection.execute(sa.select(parts).where(_own.id == id)).all())
    if not found:
        raise NotFoundError(f"there is no part {id}")
    return found[0]


def part_of(connection: sa.Connection, inspection_id: int) -> Part | None:
    """The part of which this inspection is one view, if it is."""
    query = sa.select(part_views.c.part).where(part_views.c.inspection_id == inspection_id)
    id = connection.scalar(query)
    return None if id is None else get_part(connection, id)


def find_parts(
    connection: sa.Connection,
    *,
    part_id: str | None = None,
    line: str | None = None,
    verdict: Verdict | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[Part]:
    """Newest first. For the next page, `before` is the id of the last one."""
    if not 1 <= limit <= MAX_PARTS:
        raise UsageError(f"a page holds from 1 to {MAX_PARTS} parts, not {limit}")
    query = sa.select(parts).order_by(_own.id.desc()).limit(limit)
    for name, value in {"part_id": part_id, "line": line, "verdict": verdict}.items():
        if value is not None:
            query = query.where(_own[name] == canonical(str(value)))
    if before is not None:
        query = query.where(_own.id < before)
    return _parts(connection, connection.execute(query).all())


def _parts(connection: sa.Connection, rows: Sequence[sa.Row[*tuple[Any, ...]]]) -> list[Part]:
    query = sa.select(part_views).where(part_views.c.part.in_([row.id for row in rows]))
    links = connection.execute(query.order_by(part_views.c.name)).all()
    results = get_results(connection, [link.inspection_id for link in links])
    views: dict[int, dict[str, Result]] = {row.id: {} for row in rows}
    for link, result in zip(links, results, strict=True):
        views[link.part][link.name] = result
    return [_part(row._asdict(), views[row.id]) for row in rows]


def _part(row: dict[str, Any], views: dict[str, Result]) -> Part:
    expected = row["expected"] or ()
    row |= {
        "verdict": row["verdict"] and Verdict(row["verdict"]),
        "views": {name: views[name] for name in (*expected, *views) if name in views},
        # A part that passed had them all, whatever retention has removed since.
        "missing": tuple(
            name for name in expected if name not in views and row["verdict"] in (None, "error")
        ),
        "trigger": row["trigger_number"],
    }
    return Part(**{name: row[name] for name in Part.__dataclass_fields__})
