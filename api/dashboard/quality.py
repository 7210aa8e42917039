"""The quality page: yield, causes, places, lots and lines, and drift."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from ...models.monitoring.control import control_chart
from ...models.monitoring.drift import WINDOW, Trend, find_drift
from ...models.store.inspections.results import Filter
from ...models.store.recipes import Version, get_version, training_images
from ...models.store.statistics import quality, recent
from ...models.store.statistics.counts import clamp
from ...models.store.statistics.periods import Step, fitting_step, period_starts
from ...models.store.tables.base import utc_now
from ..http.access import OPERATOR
from ..http.context import Here
from ..http.queries import StatisticsQuery
from . import charts
from .pages import page_router, recipe_names, render, usual_recipe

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


def version_drift(
    connection: Connection, version: Version, wanted: Filter, *, parts: int = WINDOW
) -> list[Trend]:
    """Of the latest parts that this version passed; empty if it has no detector."""
    contents = version.contents
    if contents.report is None:
        return []
    own = replace(wanted, recipe=version.recipe, version=version.number)
    side_px = min(contents.width or 0, contents.height or 0)
    passed = recent.passed_readings(connection, own, limit=parts)
    return find_drift(contents.report, passed, limit_scale=contents.limit_scale, side_px=side_px)


@router.get("/quality")
def quality_page(request: Request, here: Here, query: Annotated[QualityQuery, Query()]) -> Response:
    zone = request.state.visitor.zone
    with here.service.database.read() as connection:
        recipe = query.recipe or usual_recipe(connection)
        if recipe is None:
            return render(request, "no_recipe.html", section="quality")
        wanted = replace(query.to_filter(), recipe=recipe)
        until = clamp(wanted.until or utc_now())
        if wanted.since is None:
            _, length, step = SPANS[query.span or _fitting_span(connection, wanted)]
            since = period_starts(until - length, until, step, zone)[1:2]
            wanted = replace(wanted, since=since[0] if since else until)
        else:
            step = fitting_step(until - wanted.since)
        periods = quality.yield_over_time(connection, wanted, step=step, zone=zone)
        control = control_chart([(each.counts.passed, each.counts.total) for each in periods])
        causes = quality.pareto(connection, wanted)
        # Drift is about now, so it reads the latest parts whatever the period's start.
        latest = recent.latest_result(connection, replace(wanted, since=None))
        version = get_version(connection, recipe, latest.version if latest else query.version)
        trends = version_drift(connection, version, replace(wanted, since=None), parts=_DRIFT_PARTS)
        return render(
            request,
            "quality.html",
            query=query,
            wanted=wanted,
            spans={name: title for name, (title, *_) in SPANS.items()},
            step=step,
            version=version,
            has_still=bool(training_images(connection, version.id)),
            total=sum((each.counts for each in periods), quality.Counts()),
            signals=[
                (a, b) for a, b in zip(periods, control.points, strict=True) if b and b.signal
            ],
            yield_chart=charts.yield_chart(periods, control),
            causes=causes,
            pareto_chart=charts.pareto_chart(causes),
            places=recent.defect_places(connection, wanted, limit=_PLACES),
            lots=quality.by_lot(connection, wanted, limit=_LOTS),
            by_line=quality.by_line(connection, wanted),
            trends=[(trend, charts.drift_chart(trend)) for trend in trends],
            recipes=recipe_names(connection, deleted=True),
            lines=[name for name in quality.by_line(connection, Filter(recipe=recipe)) if name],
        )


def _fitting_span(connection: Connection, wanted: Filter) -> str:
    """A day, unless all of its parts came in the last hour, or none came at all."""
    now = clamp(wanted.until or utc_now()).replace(second=0, microsecond=0)

    def parts(span: str) -> int:
        since = now - SPANS[span][1]
        return quality.totals(connection, replace(wanted, since=since)).total

    if not (today := parts("day")):
        return "month" if parts("month") else "year"
    return "hour" if parts("hour") == today else "day"
