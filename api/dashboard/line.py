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
from ...models.monitoring.alarms import Alarm, LineState, line_alarms
from ...models.store import presence, quality, recent
from ...models.store.outbox import output_states
from ...models.store.recent import Backlog
from ...models.store.results import Filter, find_results, get_results, select_newest
from ...models.store.tables.base import utc_now
from ...models.store.tables.inspections import inspections
from ...workers.disk import disk_state
from ...workers.kinds import Queue
from ...workers.service import Service
from ..http.context import Here
from ..http.queries import Name, Parameters
from .pages import page_router, recipe_names, render
from .quality import version_drift
from .visitors import ANY_ROLE

router = page_router(ANY_ROLE)

_RIBBON = 40
_REJECTS = 4
_ARRIVALS = 200
_PIXELS_PER_SECOND = 1.25e6
"""Drawing a part costs by its size, so a large one stays on the screen for longer."""
_FRESH_S = (1.0, 5.0)
_OUTPUT_LATE_S = 60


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
        newest = select_newest(connection, wanted, *own["id", "verdict", "score", "error"])
        ribbon = connection.execute(newest.where(own.finished_at.is_not(None)).limit(_RIBBON)).all()
        latest = get_results(connection, [ribbon[0].id])[0] if ribbon else None
        arrivals = select_newest(connection, wanted, own.created_at).limit(_ARRIVALS)
        pace = recent.pace(connection, wanted)
        backlog = recent.backlogs(connection).get(Queue.INSPECT, Backlog())
        workers = [w for w in presence.live_workers(connection) if Queue.INSPECT in w.queues]

        def ago_s(time: datetime) -> float:
            return (now - time).total_seconds()

        state = LineState(
            arrivals_s=list(map(ago_s, connection.scalars(arrivals))),
            finished_s=ago_s(pace.last_finished_at) if pace.last_finished_at else None,
            waiting=backlog.jobs,
            oldest_s=backlog.oldest_s,
            workers=len(workers),
            errors=[row.error for row in ribbon],
        )
        alarms = line_alarms(state, quiet_s=query.quiet_s) + _warnings(service, connection)
        drift = []
        if latest is not None:
            version = service.loader.version(latest.version_id)
            drift = [t for t in version_drift(connection, version, wanted) if t.drifting]
        rejects = replace(wanted, verdict=Verdict.REJECT)
        return {
            "latest": latest,
            "ribbon": ribbon[::-1],
            "rejects": find_results(connection, rejects, limit=_REJECTS).results,
            "hour": quality.totals(connection, replace(wanted, since=since)),
            "pace": pace,
            "backlog": backlog,
            "workers": workers,
            "alarms": alarms,
            "drift": drift,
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
