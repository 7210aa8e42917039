"""The review page: one part at a time, in the order in which a person's word is worth most."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from ...models.store.inspections.results import Filter, get_results
from ...models.store.inspections.review_claims import claim_first, claimed_by_others
from ...models.store.inspections.review_queue import claim_next, review_queue
from ...models.store.inspections.reviews import get_review, review_history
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
    start: Id | None = None
    """Where to go on in the queue. Unlike `id`, it is passed over if another reviewer has it."""
    last: Id | None = None
    """The review just made, which can be undone."""


@router.get("/review")
def review_page(request: Request, here: Here, query: Annotated[ReviewQuery, Query()]) -> Response:
    database, visitor = here.service.database, request.state.visitor
    who = {"holder": visitor.browser, "reviewer": visitor.token.name}
    queue = database.query(review_queue, query.to_filter(), limit=_LOOK_AHEAD)
    with database.write() as connection:
        free = claim_next(connection, queue, start=query.id or query.start, **who)
        if query.id:
            claim_first(connection, [query.id], **who)
    current = query.id or next((case.result.id for case in free), None)
    with database.read() as connection:
        last = get_review(connection, query.last) if query.last else None
        part: dict[str, Any] = {"result": None}
        if current is not None:
            part = describe(connection, get_results(connection, [current])[0])
        return render(
            request,
            "review.html",
            query=query,
            filters=query.given(Filter),
            waiting=queue.waiting,
            why=next((case.why for case in queue.cases if case.result.id == current), None),
            following=[case for case in free if case.result.id != current][:_UP_NEXT],
            claimed_by=claimed_by_others(connection, visitor.browser).get(current or 0),
            last=last,
            latest=last and review_history(connection, last.inspection_id)[0],
            recipes=recipe_names(connection),
            improvable=query.recipe or usual_recipe(connection),
            **part,
        )
