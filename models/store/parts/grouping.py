"""Join accepted images to their parts.

Images are views of one part if they have one part id and line, come within `views_within_s` of the
first, and differ in their view: the camera, or else the recipe. A view that comes again begins the
next part, so a part that is inspected twice counts twice.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..inspections.recording import MAX_VIEWS_WITHIN_S, NewInspection
from ..inspections.trials import UNCOUNTED_LINES
from ..tables.base import utc_now
from ..tables.inspections import inspections
from ..tables.parts import part_views, parts
from ..tables.recipes import recipes
from .verdicts import lock_parts, settle

_own, _views = inspections.c, part_views.c
_LINK = part_views.insert()
_NEW_PART = parts.insert().returning(parts.c.id)
_OF_PART_IDS = sa.select(_own.id, _own.part_id).where(
    _own.part_id.in_(sa.bindparam("part_ids", expanding=True)),
    (_own.created_at > sa.bindparam("since")).is_(True),  # a form that no index serves
)
_PREVIOUS = (
    sa.select(
        *_own["id", "lot"],
        sa.func.coalesce(_own.camera, recipes.c.name).label("view"),
        sa.func.coalesce(parts.c.created_at, _own.created_at).label("began_at"),
        _views.part,
        *parts.c["expected", "trigger_number"],
    )
    .select_from(inspections.join(recipes).outerjoin(part_views).outerjoin(parts))
    .where(
        _own.part_id == sa.bindparam("part_id"),
        _own.line.is_not_distinct_from(sa.bindparam("line", type_=_own.line.type)),
        _own.id.not_in(sa.bindparam("later", expanding=True)),
    )
    .order_by(_own.created_at.desc(), _own.id.desc())
    .limit(1)
)


def join_parts(connection: sa.Connection, recipe: str, images: Mapping[int, NewInspection]) -> None:
    """Call in the transaction that has added these inspections, by id."""
    named: dict[int, NewInspection] = {}
    for id, image in images.items():
        if image.part is not None:
            _link(connection, image.part, id, image.origin.camera or recipe)
        elif (image.origin.part_id or image.views) and image.origin.line not in UNCOUNTED_LINES:
            named[id] = image
    if not named:
        return
    part_ids = [image.origin.part_id for image in named.values()]
    lock_parts(connection, part_ids)
    # Most part ids come once, and one query tells which do not.
    since = utc_now() - timedelta(seconds=MAX_VIEWS_WITHIN_S)
    rows = connection.execute(_OF_PART_IDS, {"part_ids": part_ids, "since": since})
    seen, later = {row.part_id for row in rows if row.id not in named}, list(named)
    for id, image in named.items():
        if image.views or image.origin.part_id in seen:
            _join(connection, id, image, image.origin.camera or recipe, later)
        seen.add(image.origin.part_id)
        later.remove(id)


def _join(
    connection: sa.Connection, id: int, image: NewInspection, view: str, later: list[int]
) -> None:
    origin, now, within = image.origin, utc_now(), timedelta(seconds=image.views_within_s)
    which = {"part_id": origin.part_id, "line": origin.line}
    previous = connection.execute(_PREVIOUS, which | {"later": later}).first()
    expected = sorted(image.views) or None
    if (
        previous is not None
        and previous.trigger_number is None
        and previous.began_at > now - within
        and (previous.expected == expected or (not expected and view in previous.expected))
        and view not in _views_of(connection, previous)
    ):
        part = previous.part
        if part is None:
            row = which | {"lot": previous.lot, "created_at": previous.began_at}
            part = connection.execute(_NEW_PART, row).scalar_one()
            _link(connection, part, previous.id, previous.view)
    elif expected:
        row = {"lot": origin.lot, "created_at": now, "expected": expected, "due_at": now + within}
        part = connection.execute(_NEW_PART, which | row).scalar_one()
    else:
        return
    _link(connection, part, id, view)
    settle(connection, part)


def _views_of(connection: sa.Connection, previous: sa.Row[*tuple[Any, ...]]) -> list[str]:
    if previous.part is None:
        return [previous.view]
    return list(connection.scalars(sa.select(_views.name).where(_views.part == previous.part)))


def _link(connection: sa.Connection, part: int, inspection_id: int, view: str) -> None:
    connection.execute(_LINK, {"part": part, "inspection_id": inspection_id, "name": view})
