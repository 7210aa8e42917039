"""Keep the running counts, in the transaction that records each result.

The counts outlive inspections that retention removes.
"""

from collections.abc import Callable
from enum import StrEnum
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from ..tables.inspections import allowed_regions, inspections, regions
from ..tables.parts import part_views, parts
from ..tables.recipes import versions
from ..tables.running_counts import running_counts
from .time_buckets import END_S, FIRST_BUCKET, MINUTE_S

BANDS_PER_LIMIT = 100
TOP_BAND = 10 * BANDS_PER_LIMIT
FIXED_BAND = -1
"""For a verdict that no limit would change: a frame rejected whole, or a false alarm passed."""
WHOLE_FRAME = "whole frame"
"""Stands for the type of a frame that was rejected whole: black, blurred, of another part."""

_POSTGRESQL_SHARDS = 4
_own = inspections.c


class Measure(StrEnum):
    VERDICT = "verdict"
    TYPE = "type"
    """Rejected parts with a region of that type; empty for regions without one."""
    ALLOWED = "allowed"
    """Allowed defects, not parts, of that type; empty for those without one."""
    SCORE = "score"
    """`VERDICT:BAND`, against the calibrated limit. Kept per version, for all time only."""
    PART = "part"
    """The verdicts of parts that have views. With `VIEW`, it turns `VERDICT` into parts."""
    VIEW = "view"
    """Minus the verdicts of those views."""
    OUTRANKED = "outranked"
    """Minus those of all but a part's worst view with each recipe, for a recipe's own yield."""


_OF_RESULTS = (Measure.VERDICT, Measure.TYPE, Measure.ALLOWED, Measure.SCORE)
_OF_VIEWS = (Measure.VIEW, Measure.OUTRANKED)


class _Second(FunctionElement[int]):
    """A time as whole seconds since 1970."""

    type = sa.BigInteger()
    inherit_cache = True


@compiles(_Second, "sqlite")
def _sqlite_second(element: _Second, compiler: Any, **options: Any) -> str:
    # Without its fraction, which SQLite would round up into the next minute.
    time = compiler.process(element.clauses, **options)
    return f"CAST(strftime('%s', substr({time}, 1, 19)) AS INTEGER)"


@compiles(_Second)
def _postgresql_second(element: _Second, compiler: Any, **options: Any) -> str:
    time = compiler.process(element.clauses, **options)
    return f"CAST(floor(extract(epoch FROM {time})) AS BIGINT)"


def count_result(connection: sa.Connection, inspection_id: int) -> None:
    """Call once the verdict and the regions are written."""
    connection.execute(_counting(connection.dialect.name, _one, 1), {"target": inspection_id})


def uncount_error(connection: sa.Connection, inspection_id: int) -> None:
    """Call before an error is made pending again."""
    statement = _counting(connection.dialect.name, _one_error, -1)
    connection.execute(statement, {"target": inspection_id})


def count_range(connection: sa.Connection, first_id: int, last_id: int) -> None:
    """`count_result` for results that were written in bulk."""
    statement = _counting(connection.dialect.name, _range, 1)
    connection.execute(statement, {"first_id": first_id, "last_id": last_id})


def count_part(connection: sa.Connection, id: int, sign: int) -> None:
    """Call with -1 before a part or its views' rows change, and with 1 afterwards."""
    connection.execute(_counting(connection.dialect.name, _one_part, sign), {"target": id})


def marked_table(measure: Measure) -> sa.Table:
    """The table whose time, line and lot a measure goes by."""
    return parts if measure is Measure.PART else inspections


def select_marks(
    measure: Measure, *conditions: sa.ColumnElement[bool]
) -> sa.Select[*tuple[Any, ...]]:
    """A row for each count that a matching inspection adds to, named like the table's columns."""
    source = marked_table(measure)
    own = source.c
    origin = {name: own.get(name, sa.null()) for name in ("lot", "line", "camera")}
    if measure in (Measure.VERDICT, Measure.PART):
        value, counted = own.verdict, own.verdict.is_not(None)
        if measure is Measure.PART:
            counted &= own.is_master.is_(None)
    elif measure in _OF_VIEWS:
        source, value = source.join(part_views), part_views.c.counted_verdict
        counted = value.is_not(None) & (part_views.c.outranked | (measure is Measure.VIEW))
    elif measure is Measure.TYPE:
        source = source.join(regions, (regions.c.inspection_id == _own.id) & regions.c.leads_type)
        typed = sa.func.coalesce(regions.c.type, _fixed(""))
        value = sa.case((_own.reason.is_(None), typed), else_=_fixed(WHOLE_FRAME))
        counted = _is("reject")
    elif measure is Measure.ALLOWED:
        source, counted = source.join(allowed_regions), _own.verdict.is_not(None)
        value = sa.func.coalesce(allowed_regions.c.type, _fixed(""))
    else:
        source, origin = source.join(versions), dict.fromkeys(origin, sa.null())
        value = _own.verdict + _fixed(":") + sa.cast(_band(), sa.Text)
        counted = _is("pass") | _is("reject")
    columns = (
        _fixed(measure.value).label("measure"),
        value.label("value"),
        *(sa.func.coalesce(column, _fixed("")).label(name) for name, column in origin.items()),
        _Second(own.created_at).label("second"),
        _fixed(-1 if measure in _OF_VIEWS else 1).label("weight"),
        own.id,
        *(own.get(name, _fixed(0)).label(name) for name in ("recipe_id", "version_id")),
    )
    return sa.select(*columns).select_from(source).where(counted, *conditions)


def _fixed(value: str | int) -> sa.ColumnElement[Any]:
    """A constant of this module, written into the statement to spare binding it each time."""
    return sa.literal_column(repr(value), sa.Text if isinstance(value, str) else sa.BigInteger)


def _is(verdict: str) -> sa.ColumnElement[bool]:
    # The cast keeps SQLite from preferring the verdict's index to a narrow range of ids or times.
    return sa.cast(_own.verdict, sa.Text) == _fixed(verdict)


def _band() -> sa.ColumnElement[Any]:
    bands = _own.score * versions.c.limit_scale * _fixed(BANDS_PER_LIMIT)
    overruled = _own.reason.is_not(None) | (_is("pass") & (_own.score > _fixed(1)))
    return sa.case(
        (overruled, _fixed(FIXED_BAND)),
        (bands < _fixed(TOP_BAND), sa.cast(sa.func.floor(bands), sa.Integer)),
        else_=_fixed(TOP_BAND),
    )


_Chosen = dict[Measure, sa.ColumnElement[bool]]


def _one() -> _Chosen:
    return dict.fromkeys(_OF_RESULTS, _own.id == sa.bindparam("target"))


def _one_error() -> _Chosen:
    return {measure: chosen & _is("error") for measure, chosen in _one().items()}


def _range() -> _Chosen:
    between = _own.id.between(sa.bindparam("first_id"), sa.bindparam("last_id"))
    return dict.fromkeys(_OF_RESULTS, between)


def _one_part() -> _Chosen:
    views = dict.fromkeys(_OF_VIEWS, part_views.c.part == sa.bindparam("target"))
    return {Measure.PART: parts.c.id == sa.bindparam("target"), **views}


def _by_minute(chosen: _Chosen, shards: int) -> sa.Subquery:
    marks = sa.union_all(*(select_marks(*each) for each in chosen.items())).subquery().c
    # Scores spread over their bands by themselves, and are not kept by time.
    kept = sa.case((marks.measure == _fixed(Measure.SCORE.value), _fixed(0)), else_=_fixed(1))
    keys = (
        *marks["measure", "value", "lot", "line", "camera", "recipe_id", "version_id"],
        (kept * (marks.second - marks.second % _fixed(MINUTE_S))).label("minute_s"),
        (kept * (marks.id % _fixed(shards))).label("shard"),
    )
    sums = (sa.func.sum(marks.weight).label("parts"), sa.func.max(marks.id).label("latest"))
    return sa.select(*keys, *sums).group_by(*keys).subquery()


@cache
def _counting(dialect: str, chosen: Callable[[], _Chosen], sign: int) -> sa.Insert:
    minutes = _by_minute(chosen(), 1 if dialect == "sqlite" else _POSTGRESQL_SHARDS)
    levels = sa.union_all(
        *(
            sa.select(
                _fixed(span_s).label("span_s"),
                _fixed(first).label("first_slot"),
                _fixed(by_lot).label("by_lot"),
            )
            for span_s, first in FIRST_BUCKET.items()
            for by_lot in (0, 1)
        )
    ).subquery()
    own, all_lots = minutes.c, levels.c.by_lot == _fixed(0)
    wanted = (all_lots | (own.lot != _fixed(""))) & (
        (own.measure != _fixed(Measure.SCORE.value)) | (levels.c.span_s == _fixed(END_S))
    )
    rows = (
        sa.select(
            *own["measure", "value", "line", "camera", "recipe_id", "version_id"],
            *own["shard", "parts", "latest"],
            sa.case((all_lots, _fixed("")), else_=own.lot).label("lot"),
            (levels.c.first_slot + own.minute_s // levels.c.span_s).label("slot"),
        )
        .join_from(minutes, levels, wanted)
        .subquery()
    )
    names = [column.name for column in running_counts.primary_key]
    keys = [rows.c[name] for name in names]
    # Rows are locked in one order, so that two results never wait for each other.
    sums = sa.select(*keys, sa.func.sum(rows.c.parts) * _fixed(sign), sa.func.max(rows.c.latest))
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(running_counts)
    later = sa.func.max if dialect == "sqlite" else sa.func.greatest
    return insert.from_select(
        [*names, "parts", "latest"], sums.group_by(*keys).order_by(*keys)
    ).on_conflict_do_update(
        index_elements=names,
        set_={
            "parts": running_counts.c.parts + insert.excluded.parts,
            "latest": later(running_counts.c.latest, insert.excluded.latest),
        },
    )
