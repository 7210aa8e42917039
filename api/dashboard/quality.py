"""The quality page: yield, causes, places, lots, lines and cameras, and drift."""

from dataclasses import replace
from datetime import timedelta, tzinfo
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from ...models.monitoring.control import control_chart
from ...models.store.inspections.results import Filter
from ...models.store.inspections.running_counts import WHOLE_FRAME
from ...models.store.recipes import get_version, training_images
from ...models.store.statistics import quality, recent
from ...models.store.statistics.counts import clamp
from ...models.store.statistics.periods import Step, fitting_step, period_starts
from ...models.store.tables.base import utc_now
from ..http.access import OPERATOR
from ..http.context import Here
from ..http.queries import Name, StatisticsQuery
from . import charts
from .drift import source_drifts
from .pages import origin_names, page_router, recipe_names, render, usual_recipe

router = page_router(OPERATOR)

SPANS = {
    "hour": ("Last hour", timedelta(hours=1), Step.MINUTE),
    "shift": ("Last 8 hours", timedelta(hours=8), Step.QUARTER_HOUR),
    "day": ("Last 24 hours", timedelta(days=1), Step.HOUR),
    "month": ("Last 30 days", timedelta(days=30), Step.DAY),
    "year": ("Last 12 months", timedelta(weeks=52), Step.WEEK),
}
_DRIFT_PARTS = 300
_PLACES = 500
_LOTS = 12


class QualityQuery(StatisticsQuery):
    span: Literal["hour", "shift", "day", "month", "year"] | None = None
    mapped: Name | None = None
    """The one defect type that the map shows."""


@router.get("/quality")
def quality_page(request: Request, here: Here, query: Annotated[QualityQuery, Query()]) -> Response:
    zone = request.state.visitor.zone
    with here.service.database.read() as connection:
        asked = query.to_filter()
        recipe = asked.recipe or (None if asked.lot else usual_recipe(connection))
        if recipe is None and asked.lot is None:
            return render(request, "no_recipe.html", section="quality")
        wanted, step = _period(connection, replace(asked, recipe=recipe), query.span, zone)
        periods = quality.yield_over_time(connection, wanted, step=step, zone=zone)
        control = control_chart([(each.counts.passed, each.counts.total) for each in periods])
        causes = quality.pareto(connection, wanted)
        allowed = quality.allowed_over_time(connection, wanted, periods)
        by_recipe = {n: c for n, c in quality.by_recipe(connection, wanted).items() if c.total}
        drifts = source_drifts(connection, wanted, parts=_DRIFT_PARTS)
        # Five charts for each of many cameras would be a wall: draw the one that needs a look.
        charted = max(drifts, key=lambda d: (bool(d.drifting), d.source.latest_id), default=None)
        return render(
            request,
            "quality.html",
            query=query,
            wanted=wanted,
            spans={name: title for name, (title, *_) in SPANS.items()},
            step=step,
            total=sum((each.counts for each in periods), quality.Counts()),
            whole_lot=asked.lot and quality.totals(connection, Filter(lot=asked.lot)),
            control=control,
            signals=[
                (a, b) for a, b in zip(periods, control.points, strict=True) if b and b.signal
            ],
            yield_chart=charts.yield_chart(periods, control),
            causes=causes,
            pareto_chart=charts.pareto_chart(causes),
            allowed=allowed,
            allowed_chart=charts.allowed_chart(periods, allowed),
            whole_frame=WHOLE_FRAME,
            maps=[_map(connection, replace(wanted, recipe=n), query.mapped) for n in by_recipe],
            lots={
                lot: quality.totals(connection, Filter(lot=lot))
                for lot in quality.by_lot(connection, wanted, limit=_LOTS)
            },
            by_line=quality.by_line(connection, wanted),
            by_camera=quality.by_camera(connection, wanted),
            by_recipe=by_recipe,
            drifts=drifts,
            charted=charted,
            drift_charts=[charts.drift_chart(t) for t in charted.trends] if charted else [],
            recipes=recipe_names(connection, deleted=True),
            **origin_names(connection, asked.recipe),
        )


def _period(
    connection: Connection, wanted: Filter, span: str | None, zone: tzinfo
) -> tuple[Filter, Step]:
    """The filter with its times filled in. A lot that was given none is shown from end to end."""
    times = wanted.lot and quality.lot_times(connection, wanted.lot)
    if times and not (span or wanted.since):
        wanted = replace(wanted, since=times[0], until=wanted.until or times[1])
    until = clamp(wanted.until or utc_now())
    if wanted.since is not None:
        return wanted, fitting_step(until - wanted.since)
    _, length, step = SPANS[span or _fitting_span(connection, wanted)]
    since = period_starts(until - length, until, step, zone)[1:2]
    return replace(wanted, since=since[0] if since else until), step


def _map(connection: Connection, wanted: Filter, type: str | None) -> dict[str, Any]:
    latest = recent.latest_result(connection, wanted)
    if latest is None:  # retention has removed the results, and left their counts
        return {}
    version = get_version(connection, latest.recipe, latest.version)
    return {
        "version": version,
        "has_still": bool(training_images(connection, version.id)),
        "places": recent.defect_places(connection, replace(wanted, type=type), limit=_PLACES),
    }


def _fitting_span(connection: Connection, wanted: Filter) -> str:
    """A day, unless all of its parts came in the last hour, or none came at all."""
    now = clamp(wanted.until or utc_now()).replace(second=0, microsecond=0)

    def parts(span: str) -> int:
        since = now - SPANS[span][1]
        return quality.totals(connection, replace(wanted, since=since)).total

    if not (today := parts("day")):
        return "month" if parts("month") else "year"
    return "hour" if parts("hour") == today else "day"
