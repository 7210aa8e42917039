"""Search stored inspections, export them, and sum them up."""

from itertools import chain
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from ...models.store.inspections.results import MAX_PAGE, find_results, stream_results
from ...models.store.inspections.spreadsheet import DecimalMark, csv_lines
from ...models.store.statistics import quality
from ...models.store.statistics.periods import Step, zone_named
from . import answers
from .access import ANYONE, OPERATOR
from .answers import Json, binary
from .context import Here
from .queries import ResultQuery, StatisticsQuery

router = APIRouter(tags=["Results"])

_GROUPINGS = {"line": quality.by_line, "camera": quality.by_camera, "recipe": quality.by_recipe}


class PageQuery(ResultQuery):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, max_length=64, description="The last page's `next_cursor`.")


class ExportQuery(ResultQuery):
    decimal: DecimalMark = Field(
        DecimalMark.POINT, description="With `comma`, semicolons separate the columns."
    )
    zone: str | None = Field(
        None, max_length=64, description="Write times as a spreadsheet reads them, in this zone."
    )


class YieldQuery(StatisticsQuery):
    step: Step | None = Field(None, description="By default, one that gives up to 100 periods.")
    zone: str = Field("UTC", max_length=64, description="Whose days: Europe/Berlin, say.")


class ComparisonQuery(StatisticsQuery):
    by: Literal["lot", "line", "camera", "recipe"] = "lot"
    limit: int = Field(20, ge=1, le=200, description="How many of the latest lots.")


@router.get("/inspections", dependencies=[ANYONE], response_model=answers.InspectionPage)
def list_inspections(here: Here, query: Annotated[PageQuery, Query()]) -> Json:
    """Any role. Newest first."""
    with here.service.database.read() as connection:
        page = find_results(connection, query.to_filter(), limit=query.limit, cursor=query.cursor)
    listed = [result.to_json() for result in page.results]
    return Json({"inspections": listed, "next_cursor": page.next_cursor})


@router.get(
    "/inspections.csv",
    dependencies=[OPERATOR],
    response_class=StreamingResponse,
    responses=binary("text/csv"),
)
def export_inspections(here: Here, query: Annotated[ExportQuery, Query()]) -> StreamingResponse:
    """Role `operator`. Every match, newest first, streamed."""
    found = stream_results(here.service.database, query.to_filter())
    zone = zone_named(query.zone) if query.zone else None
    lines = csv_lines(found, decimal=query.decimal, zone=zone)
    headers = {"Content-Disposition": 'attachment; filename="inspections.csv"'}
    # The first rows are read now, so that a bad filter is refused and not half answered.
    return StreamingResponse(chain([next(lines)], lines), media_type="text/csv", headers=headers)


@router.get("/statistics/yield", dependencies=[OPERATOR], response_model=answers.Yield)
def yield_over_time(here: Here, query: Annotated[YieldQuery, Query()]) -> Json:
    """Role `operator`. Without `since`, the latest periods: by default 24 hours."""
    zone = zone_named(query.zone)
    with here.service.database.read() as connection:
        periods = quality.yield_over_time(connection, query.to_filter(), step=query.step, zone=zone)
    whole = sum((period.counts for period in periods), quality.Counts())
    listed = [{"start": each.start.isoformat(), **each.counts.to_json()} for each in periods]
    return Json(whole.to_json() | {"periods": listed})


@router.get("/statistics/pareto", dependencies=[OPERATOR], response_model=answers.Pareto)
def pareto_of_types(here: Here, query: Annotated[StatisticsQuery, Query()]) -> Json:
    """Role `operator`. Rejected parts by defect type; a part counts once for each of its types."""
    with here.service.database.read() as connection:
        return Json({"types": [vars(c) for c in quality.pareto(connection, query.to_filter())]})


@router.get("/statistics/comparison", dependencies=[OPERATOR], response_model=answers.Comparison)
def compare(here: Here, query: Annotated[ComparisonQuery, Query()]) -> Json:
    """Role `operator`. Yield by lot (latest first), line, camera or recipe."""
    with here.service.database.read() as connection:
        if query.by == "lot":
            groups = quality.by_lot(connection, query.to_filter(), limit=query.limit)
        else:
            groups = _GROUPINGS[query.by](connection, query.to_filter())
    return Json({"groups": [{"name": name, **each.to_json()} for name, each in groups.items()]})
