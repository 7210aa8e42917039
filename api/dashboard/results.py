"""Stored results: many in a gallery or a table, and one in full."""

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from ...models.store.inspections.results import (
    Filter,
    Result,
    count_results,
    find_results,
    get_results,
)
from ...models.store.inspections.reviews import review_history, standing_reviews
from ...models.store.learning.type_names import list_type_names
from ...models.store.parts.records import part_of
from ...models.store.recipes import version_by_id
from ...models.store.statistics import quality
from ...workers.jobs.region_of_interest import has_zones
from ..http.access import OPERATOR
from ..http.context import Here
from ..http.queries import RecordId, ResultQuery
from .pages import origin_names, page_router, recipe_names, render

router = page_router(OPERATOR)

_PAGE_SIZE = {"gallery": 30, "table": 50}
_MOST_COUNTED = 10_000
"""Counting on would make the page slower with every result that is stored."""


class ResultsQuery(ResultQuery):
    view: Literal["gallery", "table"] = "gallery"
    cursor: str | None = Field(None, max_length=64)


@router.get("/results")
def results_page(request: Request, here: Here, query: Annotated[ResultsQuery, Query()]) -> Response:
    with here.service.database.read() as connection:
        size = _PAGE_SIZE[query.view]
        page = find_results(connection, query.to_filter(), limit=size, cursor=query.cursor)
        whole = Filter(recipe=query.recipe)
        return render(
            request,
            "results.html",
            query=query,
            filters=query.given(Filter),
            page=page,
            matches=count_results(connection, query.to_filter(), most=_MOST_COUNTED + 1),
            most_counted=_MOST_COUNTED,
            reviews=standing_reviews(connection, [result.id for result in page.results]),
            recipes=recipe_names(connection, deleted=True),
            types=[cause.type for cause in quality.pareto(connection, whole) if cause.type],
            **origin_names(connection, query.recipe),
        )


@router.get("/inspections/{id}")
def inspection_page(request: Request, here: Here, id: RecordId) -> Response:
    with here.service.database.read() as connection:
        [result] = get_results(connection, [id])
        whole = part_of(connection, id)
        return render(request, "inspection.html", whole=whole, **describe(connection, result))


def describe(connection: Connection, result: Result) -> dict[str, Any]:
    """What the pages need that show one part and let it be reviewed."""
    version = version_by_id(connection, result.version_id)
    history = review_history(connection, result.id)
    return {
        "result": result,
        "model_removed": version.removed_at is not None,
        "has_zones": result.score is not None
        and version.removed_at is None
        and bool(version.contents.roi_key or has_zones(version.contents)),
        "pixel_mm": (version.contents.options or {}).get("pixel_size_mm"),
        "types": list_type_names(connection, version.recipe_id),
        "history": history,
        "standing": history[0] if history and history[0].defective is not None else None,
    }
