"""The line page: the latest part, the pace, and what is wrong."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from ...models.detection.records import Verdict
from ...models.monitoring.alarms import (
    ERRORS_IN_A_ROW,
    LEAST_QUIET_S,
    Alarm,
    LineState,
    frozen_alarm,
    line_alarms,
    source_alarms,
)
from ...models.store.inspections.frozen_cameras import frozen_cameras
from ...models.store.inspections.results import Filter, get_results
from ...models.store.jobs import presence
from ...models.store.outbox import output_states
from ...models.store.recipes import version_by_id
from ...models.store.statistics import quality, recent
from ...models.store.statistics.recent import Backlog, select_produced
from ...models.store.tables.base import utc_now
from ...models.store.tables.inspections import inspections
from ...workers.ingest.disk import disk_state
from ...workers.queue.kinds import Queue
from ...workers.service import Service
from ..http.access import ANYONE
from ..http.context import Here
from ..http.queries import Name, Parameters
from .pages import page_router, recipe_names, render
from .quality import version_drift

router = page_router(ANYONE)

_RIBBON = 40
_REJECTS = 4
_ARRIVALS = 200
_PIXELS_PER_SECOND = 1.25e6
"""Drawing a part costs by its size, so a large one stays on the screen for longer."""
_FRESH_S = (1.0, 5.0)
_OUTPUT_LATE_S = 60
_WATCHED = timedelta(hours=23)
"""Before the last hour. A line that has been silent for longer is taken to be out of use."""


class LineQuery(Parameters):
    recipe: Name | None = None
    line: Name | None = None
    quiet_s: float | None = Field(None, gt=0, le=10**7)


@dataclass(frozen=True)
class _Shared:
    values: dict[str, Any]
    until_s: float


class SharedViews:
    """All screens on one line see one view, so the fifth costs little more than the first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._views: dict[Hashable, _Shared] = {}

    def get(self, key: Hashable, look: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The view, with `refresh_ms`: when the next one is due, and so when to ask again."""
        with self._lock:
            now_s, view = time.monotonic(), self._views.get(key)
            if view is None or view.until_s <= now_s or view.values["latest"] is None:
                values = look()
                part = values["latest"]
                new = part and (view is None or view.values["latest"] != part)
                pixels = part.width * part.height if new and part.width else 0
                fresh_s = min(max(pixels / _PIXELS_PER_SECOND, _FRESH_S[0]), _FRESH_S[1])
                self._views = {k: v for k, v in self._views.items() if v.until_s > now_s - 60}
                view = self._views[key] = _Shared(values, now_s + fresh_s)
            return view.values | {"refresh_ms": round(1000 * (view.until_s - now_s)) + 20}


@router.get("/")
def line_page(request: Request, here: Here, query: Annotated[LineQuery, Query()]) -> Response:
    key = (query.recipe, query.line, query.quiet_s)
    values = request.app.state.line_views.get(key, lambda: _look(here.service, query))
    return render(request, "line.html", query=query, **values)


def _look(service: Service, query: LineQuery) -> dict[str, Any]:
    wanted, now = Filter(recipe=query.recipe, line=query.line), utc_now()
    # On a whole minute, so that the running counts answer and no inspection is read.
    since = now.replace(second=0, microsecond=0) - timedelta(hours=1)
    own = inspections.c
    with service.database.read() as connection:
        newest = select_produced(connection, wanted, *own["id", "verdict", "score", "error"])
        ribbon = connection.execute(newest.where(own.finished_at.is_not(None)).limit(_RIBBON)).all()
        latest = get_results(connection, [ribbon[0].id])[0] if ribbon else None
        pace = recent.pace(connection, wanted)
        backlog = recent.backlogs(connection).get(Queue.INSPECT, Backlog())
        workers = [w for w in presence.live_workers(connection) if Queue.INSPECT in w.queues]
        state = LineState(
            arrivals_s=_arrivals_s(connection, wanted, _ARRIVALS),
            finished_s=pace.last_finished_at and (now - pace.last_finished_at).total_seconds(),
            waiting=backlog.jobs,
            oldest_s=backlog.oldest_s,
            workers=len(workers),
            errors=[row.error for row in ribbon],
        )
        alarms = line_alarms(state, quiet_s=query.quiet_s)
        alarms += _warnings(service, connection)
        stale = any(alarm.stops for alarm in alarms)
        if query.line is None and not stale:
            alarms = _of_each_line(connection, query, since - _WATCHED) + alarms
        frozen = frozen_cameras(connection, since=since - _WATCHED)
        alarms[:0] = [frozen_alarm(**vars(c)) for c in frozen if query.line in (None, c.line)]
        drift = []
        if latest is not None:
            version = version_by_id(connection, latest.version_id)
            drift = [t for t in version_drift(connection, version, wanted) if t.drifting]
        rejects = select_produced(connection, replace(wanted, verdict=Verdict.REJECT), own.id)
        return {
            "latest": latest,
            "ribbon": ribbon[::-1],
            "rejects": get_results(connection, connection.scalars(rejects.limit(_REJECTS)).all()),
            "hour": quality.totals(connection, replace(wanted, since=since)),
            "pace": pace,
            "backlog": backlog,
            "workers": workers,
            "alarms": alarms,
            "stale": stale,
            "drift": drift,
            "recipes": recipe_names(connection),
            "lines": [name for name in quality.by_line(connection, Filter()) if name],
        }


def _arrivals_s(connection: Connection, wanted: Filter, count: int) -> list[float]:
    newest, now = select_produced(connection, wanted, inspections.c.created_at), utc_now()
    return [(now - time).total_seconds() for time in connection.scalars(newest.limit(count))]


def _of_each_line(connection: Connection, query: LineQuery, since: datetime) -> list[Alarm]:
    """So that a line that runs cannot hide one that has stopped."""
    found, own = [], inspections.c
    for name in filter(None, quality.by_line(connection, Filter(recipe=query.recipe, since=since))):
        # Of any recipe: a line that has changed over to another part has not stopped.
        wanted = Filter(line=name)
        arrivals_s = _arrivals_s(connection, wanted, 1)
        if arrivals_s and arrivals_s[0] > LEAST_QUIET_S:
            arrivals_s = _arrivals_s(connection, wanted, _ARRIVALS)
        done = select_produced(connection, wanted, own.error).where(own.finished_at.is_not(None))
        errors = connection.scalars(done.limit(ERRORS_IN_A_ROW)).all()
        for alarm in source_alarms(arrivals_s, errors, quiet_s=query.quiet_s):
            found.append(replace(alarm, title=f"{alarm.title} on line {name}"))
    return found


def _warnings(service: Service, connection: Connection) -> list[Alarm]:
    disk = disk_state(service.settings)
    found = [Alarm("Disk space", disk.warning, stops=disk.full)] if disk.warning else []
    return found + [
        Alarm(
            f"Results are not reaching the {output.name} output",
            f"{output.waiting:,} wait and are kept. `sparsight outputs` shows why.",
            stops=False,
        )
        for output in output_states(connection)
        if output.waiting and (output.oldest_s or 0) > _OUTPUT_LATE_S
    ]
