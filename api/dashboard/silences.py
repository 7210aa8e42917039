"""Watch each line and camera apart, so that one that runs cannot hide one that has stopped."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection, Select

from ...models.monitoring.alarms import (
    ARRIVALS,
    ERRORS_IN_A_ROW,
    LEAST_QUIET_S,
    MOST_QUIET_S,
    Alarm,
    error_alarms,
    is_silent,
)
from ...models.store.inspections.results import Filter
from ...models.store.statistics.sources import Source, find_sources, select_sent
from ...models.store.tables.inspections import inspections

_own = inspections.c


@dataclass(frozen=True)
class Silence:
    where: str
    """Such as "on line A" or "from camera top on line A"."""
    seconds: float
    last_id: int
    """Of the image before the silence. A screen dismisses it by this, and so only this once."""


def arrivals_s(connection: Connection, newest: Select[datetime], now: datetime) -> list[float]:
    """The ages of as many of the `newest` times as it takes to judge a silence."""
    ages = [(now - time).total_seconds() for time in connection.scalars(newest.limit(1))]
    if ages and LEAST_QUIET_S < ages[0] <= MOST_QUIET_S:
        return [(now - time).total_seconds() for time in connection.scalars(newest.limit(ARRIVALS))]
    return ages


def watch_sources(
    connection: Connection, wanted: Filter, *, now: datetime, quiet_s: float | None
) -> tuple[list[Alarm], list[Silence]]:
    """Of the named sources that ran within the filter's time. The shortest silence is first."""
    # Of any recipe: a line that has changed over to another part has not stopped.
    lately = Filter(since=wanted.since)
    sources = [source for source in find_sources(connection, wanted) if source.name]
    alarms, silences = [], []
    for line, group in groupby(sources, lambda source: source.line):
        cameras, silent = list(group), []
        for source in cameras:
            where = _where(source, alone=len(cameras) == 1)
            newest = select_sent(connection, source, lately, _own.created_at)
            ages_s = arrivals_s(connection, newest, now)
            if is_silent(ages_s, quiet_s=quiet_s):
                silent.append(Silence(where, ages_s[0], source.latest_id))
            done = select_sent(connection, source, lately, _own.error)
            done = done.where(_own.finished_at.is_not(None)).limit(ERRORS_IN_A_ROW)
            for alarm in error_alarms(connection.scalars(done).all()):
                alarms.append(replace(alarm, title=f"{alarm.title} {where}"))
        if line and len(silent) == len(cameras):
            silent = [replace(min(silent, key=lambda each: each.seconds), where=f"on line {line}")]
        silences += silent
    return alarms, sorted(silences, key=lambda each: each.seconds)


def _where(source: Source, *, alone: bool) -> str:
    if source.camera:
        return f"from {source.name}"
    return f"on {source.name}" if alone else f"from the unnamed camera on {source.name}"
