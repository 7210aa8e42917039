"""Read the running counts of any stretch of time, exact to the microsecond."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from ...errors import UsageError
from ..inspections.results import Filter, recipe_terms
from ..inspections.running_counts import Measure, marked_table, select_marks
from ..inspections.time_buckets import END_S, MINUTE_S, cover
from ..inspections.trials import in_production
from ..tables.running_counts import running_counts

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END = EPOCH + timedelta(seconds=END_S)
_MINUTE = timedelta(seconds=MINUTE_S)


def read_counts(
    connection: sa.Connection,
    measure: Measure,
    wanted: Filter,
    *,
    by: Sequence[str] = (),
    lots: Sequence[str] | None = None,
    cuts: Sequence[datetime] = (),
) -> Iterator[sa.Row[Any]]:
    """Rows of `piece`, `value`, `parts`, `latest` and the columns `by`; add up those that repeat.

    `cuts` are whole minutes that divide the filter's time into pieces, numbered from 0.
    `lots` narrows a count by lot to these.
    """
    if any((wanted.verdict, wanted.type, wanted.part_id, wanted.search)):
        raise UsageError("statistics cannot be narrowed to a verdict, a type or a part")
    terms: dict[str, Any] = {n: [value] for n, value in recipe_terms(connection, wanted).items()}
    for name in ("line", "camera"):
        if (value := getattr(wanted, name)) is not None:
            terms[name] = [value]
    if wanted.lot is not None or lots is not None:
        terms["lot"] = lots if wanted.lot is None else [wanted.lot]
    measures = _in_parts(measure, {*terms, *by})
    since, until = clamp(wanted.since or EPOCH), clamp(wanted.until or END)
    # The seconds before the first whole minute and after the last are counted row by row.
    first = min(until, since + (EPOCH - since) % _MINUTE)
    last = max(first, until - (until - EPOCH) % _MINUTE)
    for piece, start, end in ((0, since, first), (len(cuts), last, until)):
        for each in measures if start < end else ():
            yield from connection.execute(_from_rows(each, terms, by, piece, start, end))
    edges = [min(max(first, time), last) for time in (first, *cuts, last)]
    edges_s = [(time - EPOCH) // _MINUTE * MINUTE_S for time in edges]
    ranges = [
        (piece, low, high)
        for piece, (start_s, end_s) in enumerate(pairwise(edges_s))
        for low, high in cover(start_s, end_s)
    ]
    if len(ranges) > 1 and connection.dialect.name == "postgresql":
        # It overrates each run on a large table, and then compiles for longer than it reads.
        connection.exec_driver_sql("SET LOCAL jit = off")
    if ranges:
        # Its text differs every time, and would only push other statements out of the cache.
        query = _from_running_counts(connection.dialect.name, measures, terms, by, ranges)
        yield from connection.execute(query, execution_options={"compiled_cache": None})


def clamp(time: datetime) -> datetime:
    return min(max(time, EPOCH), END)


def _in_parts(measure: Measure, columns: set[str]) -> tuple[Measure, ...]:
    """The measures whose sum counts each part once, however many views it has."""
    if measure is not Measure.VERDICT or "camera" in columns:
        return (measure,)
    if columns & {"recipe_id", "version_id"}:
        return (measure, Measure.OUTRANKED)
    return (measure, Measure.VIEW, Measure.PART)


def _from_rows(
    measure: Measure,
    terms: dict[str, Any],
    by: Sequence[str],
    piece: int,
    start: datetime,
    end: datetime,
) -> sa.Select[*tuple[Any, ...]]:
    own = marked_table(measure).c
    # The casts leave the time's index as the only one to use.
    narrowed: list[sa.ColumnElement[bool]] = [
        sa.cast(own[name], own[name].type).in_(among) for name, among in terms.items()
    ]
    if "line" not in terms:
        narrowed.append(in_production(own.line))
    marks = select_marks(measure, own.created_at >= start, own.created_at < end, *narrowed)
    columns = marks.subquery().c
    groups = [columns.value, *(columns[name] for name in by)]
    sums = (sa.func.sum(columns.weight).label("parts"), sa.func.max(columns.id).label("latest"))
    query = sa.select(sa.literal(piece).label("piece"), *groups, *sums).group_by(*groups)
    return query.where(columns.lot != "") if "lot" in by else query


def _from_running_counts(
    dialect: str,
    measures: Sequence[Measure],
    terms: dict[str, Any],
    by: Sequence[str],
    ranges: list[tuple[int, int, int]],
) -> sa.Select[*tuple[Any, ...]]:
    # Written out, since binding thousands of integers takes longer than the query.
    listed = ", ".join(f"({piece:d}, {low:d}, {high:d})" for piece, low, high in ranges)
    columns = (sa.column(name, sa.BigInteger) for name in ("piece", "low", "high"))
    runs = sa.text(
        f"SELECT column1 AS piece, column2 AS low, column3 AS high FROM (VALUES {listed}) AS listed"
    )
    runs = runs.columns(*columns).subquery("runs")
    own, no_lot = running_counts.c, sa.literal_column("''")
    conditions = [own.slot >= runs.c.low, own.slot < runs.c.high]
    conditions.append(own.measure.in_([measure.value for measure in measures]))
    conditions += [own[name].in_(among) for name, among in terms.items()]
    if "line" not in terms:
        conditions.append(in_production(own.line))
    if "lot" not in terms:
        conditions.append(own.lot != no_lot if "lot" in by else own.lot == no_lot)
    if dialect == "postgresql":
        # The offset keeps this a look-up for each run. As a join it may read the whole table.
        found = sa.select(running_counts).where(*conditions).correlate(runs).offset(0).lateral()
        source, own = runs.join(found, sa.true()), found.c
    else:
        source = runs.join(running_counts, sa.and_(*conditions))
    groups = [runs.c.piece, own.value, *(own[name] for name in by)]
    parts = sa.cast(sa.func.sum(own.parts), sa.BigInteger).label("parts")
    latest = sa.func.max(own.latest).label("latest")
    return sa.select(*groups, parts, latest).select_from(source).group_by(*groups)
