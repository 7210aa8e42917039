"""The line page: the latest part, the pace, and what is wrong."""

import re
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from ...models.detection.records import Verdict
from ...models.monitoring.alarms import SILENCE_ADVICE, Alarm, LineState, frozen_alarm, line_alarms
from ...models.store.inspections.frozen_cameras import frozen_cameras
from ...models.store.inspections.results import Filter, get_results
from ...models.store.jobs import presence
from ...models.store.outbox import output_states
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
from .audit import master_alarms
from .cells import look_at_cells
from .drift import source_drifts
from .pages import page_router, recipe_names, render
from .silences import arrivals_s, watch_sources

router = page_router(ANYONE)

_DISMISSED_COOKIE = "sparsight_dismissed"
_RIBBON = 40
_REJECTS = 4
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
    ids = re.findall(r"[0-9]{1,19}", request.cookies.get(_DISMISSED_COOKIE, ""))
    return render(request, "line.html", query=query, dismissed=set(map(int, ids)), **values)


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
            arrivals_s=arrivals_s(
                connection, select_produced(connection, wanted, own.created_at), now
            ),
            finished_s=pace.last_finished_at and (now - pace.last_finished_at).total_seconds(),
            waiting=backlog.jobs,
            oldest_s=backlog.oldest_s,
            workers=len(workers),
            errors=[row.error for row in ribbon],
        )
        alarms = line_alarms(state, quiet_s=query.quiet_s)
        alarms += _warnings(service, connection)
        stale = any(alarm.stops for alarm in alarms)
        of_sources, silences = [], []
        if not stale:
            watched = replace(wanted, since=since - _WATCHED)
            of_sources, silences = watch_sources(
                connection, watched, now=now, quiet_s=query.quiet_s
            )
        frozen = frozen_cameras(connection, since=since - _WATCHED)
        alarms[:0] = [
            *master_alarms(connection, query.recipe, query.line),
            *(frozen_alarm(**vars(c)) for c in frozen if query.line in (None, c.line)),
            *of_sources,
        ]
        drifts = source_drifts(connection, replace(wanted, since=since))
        rejects = select_produced(connection, replace(wanted, verdict=Verdict.REJECT), own.id)
        return {
            "latest": latest,
            "cells": look_at_cells(connection, query.line, now),
            "ribbon": ribbon[::-1],
            "rejects": get_results(connection, connection.scalars(rejects.limit(_REJECTS)).all()),
            "hour": quality.totals(connection, replace(wanted, since=since)),
            "pace": pace,
            "backlog": backlog,
            "workers": workers,
            "alarms": alarms,
            "stale": stale,
            "silences": silences,
            "silence_advice": SILENCE_ADVICE,
            "drifts": [drift for drift in drifts if drift.drifting],
            "recipes": recipe_names(connection),
            "lines": [name for name in quality.by_line(connection, Filter()) if name],
        }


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
