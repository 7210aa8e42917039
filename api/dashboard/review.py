"""The review page: one part at a time, in the order in which a person's word is worth most."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from ...models.store.inspections.results import Filter, get_results
from ...models.store.inspections.review_queue import review_queue
from ...models.store.inspections.reviews import standing_reviews
from ..http.access import OPERATOR
from ..http.context import Here
from ..http.queries import Id, StatisticsQuery
from .pages import page_router, recipe_names, render, usual_recipe
from .results import describe

router = page_router(OPERATOR)

_LOOK_AHEAD = 200
_UP_NEXT = 6


class ReviewQuery(StatisticsQuery):
    id: Id | None = None
    last: Id | None = None
    """The part just reviewed, whose review can be undone."""


@router.get("/review")
def review_page(request: Request, here: Here, query: Annotated[ReviewQuery, Query()]) -> Response:
    with here.service.database.read() as connection:
        queue = review_queue(connection, query.to_filter(), limit=_LOOK_AHEAD)
        ids = [case.result.id for case in queue.cases]
        current = query.id or next(iter(ids), None)
        at = ids.index(current) if current in ids else None
        following = queue.cases if at is None else (*queue.cases[at + 1 :], *queue.cases[:at])
        part: dict[str, Any] = {"result": None}
        if current is not None:
            part = describe(connection, get_results(connection, [current])[0])
        return render(
            request,
            "review.html",
            query=query,
            filters=query.given(Filter),
            waiting=queue.waiting,
            why=None if at is None else queue.cases[at].why,
            following=following[:_UP_NEXT],
            last=query.last and standing_reviews(connection, [query.last]).get(query.last),
            recipes=recipe_names(connection),
            improvable=query.recipe or usual_recipe(connection),
            **part,
        )
