"""Review results, and improve a recipe from the reviews."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from ...models.store.access.tokens import Token
from ...models.store.inspections import reviews
from ...models.store.inspections.results import get_results
from ...models.store.inspections.review_queue import Case, Why, claim_next, review_queue
from ...models.store.inspections.reviews import MAX_BOXES, Decision
from ...workers.examination import inspecting_version
from ...workers.jobs.improvement.replay import DEFAULT_LATEST, MAX_LATEST, submit_comparison
from ...workers.jobs.improvement.run import submit_improvement
from . import answers
from .access import ADMIN, OPERATOR
from .answers import Json
from .context import Here
from .jobs import STARTS_A_JOB
from .queries import (
    Id,
    Name,
    Number,
    OnVersion,
    Parameters,
    RecipeName,
    RecordId,
    StatisticsQuery,
)
from .starting import Start

router = APIRouter(tags=["Reviews"])

Ids = Annotated[list[Id], Field(max_length=20_000)]
Latest = Annotated[
    int, Field(ge=0, le=MAX_LATEST, description="Recent parts to replay beside the reviewed ones.")
]


class ReviewBox(Parameters):
    x: int
    y: int
    width: int
    height: int
    type: Name | None = None


class NewReview(Parameters):
    decision: Decision
    type: Name | None = Field(None, description="Of a reject's worst region.")
    region_types: list[Name | None] | None = Field(
        None, max_length=1000, description="Of a reject's regions, in order. Left out, they stay."
    )
    boxes: list[ReviewBox] | None = Field(
        None, max_length=MAX_BOXES, description="All the missed defects. Left out, they stay."
    )
    replaces: int | None = Field(
        None,
        ge=0,
        description="The id of the review that you saw; 0 for none. Needed to replace another's.",
    )


class Review(BaseModel):
    id: int
    inspection_id: int
    decision: Decision
    defective: bool | None = Field(description="Null for a withdrawal.")
    type: str | None
    region_types: list[str | None]
    boxes: list[ReviewBox]
    reviewer: str = Field(description="The name of the token.")
    created_at: datetime
    replaces: int | None


class Reviews(BaseModel):
    reviews: list[Review]


class ReviewCase(answers.Inspection):
    why: Why


class ReviewQueue(BaseModel):
    inspections: list[ReviewCase]
    waiting: int


class QueueQuery(StatisticsQuery):
    limit: int = Field(50, ge=1, le=500)


class Improvement(Parameters):
    learn: Ids | None = Field(None, description="Good parts to learn; by default recurring alarms.")
    keep: bool = Field(False, description="Learn even images that stand out as a defect would.")
    allow_escapes: Ids = Field([], description="Confirmed defects that the candidate may pass.")
    latest: Latest = DEFAULT_LATEST


class Replay(Parameters):
    other: Number = Field(description="The version to compare with.")
    latest: Latest = DEFAULT_LATEST


@router.get("/review-queue", dependencies=[OPERATOR], response_model=ReviewQueue)
def get_review_queue(here: Here, query: Annotated[QueueQuery, Query()]) -> Json:
    """Role `operator`. Unreviewed parts: unknown types, borderline scores, then other rejects."""
    queue = here.service.database.query(review_queue, query.to_filter(), limit=query.limit)
    return _queue_answer(queue.cases, queue.waiting)


@router.post("/review-queue/claims", response_model=ReviewQueue)
def claim_review(
    here: Here, query: Annotated[StatisticsQuery, Query()], token: Annotated[Token, OPERATOR]
) -> Json:
    """Role `operator`. The next part, which no other reviewer is given for five minutes."""
    database = here.service.database
    queue = database.query(review_queue, query.to_filter())
    cases = database.commit(claim_next, queue, holder=f"token {token.id}", reviewer=token.name)
    return _queue_answer(cases[:1], queue.waiting)


def _queue_answer(cases: Sequence[Case], waiting: int) -> Json:
    listed = [case.result.to_json() | {"why": case.why} for case in cases]
    return Json({"inspections": listed, "waiting": waiting})


@router.post("/inspections/{id}/reviews", response_model=Review, status_code=201)
def add_review(
    here: Here, id: RecordId, body: NewReview, token: Annotated[Token, OPERATOR]
) -> Json:
    """Role `operator`. It stands in place of the earlier review. The verdict is never changed.

    `withdrawn` takes back your own review, and restores the one that it replaced.
    """
    boxes = None if body.boxes is None else [reviews.Box(**b.model_dump()) for b in body.boxes]
    given = body.model_dump(exclude={"boxes"})
    with here.service.database.write() as connection:
        review = reviews.add_review(connection, id, reviewer=token.name, boxes=boxes, **given)
    return Json(review.to_json(), 201)


@router.get("/inspections/{id}/reviews", dependencies=[OPERATOR], response_model=Reviews)
def list_reviews(here: Here, id: RecordId) -> Json:
    """Role `operator`. Newest first: the first is the one that stands."""
    with here.service.database.read() as connection:
        get_results(connection, [id])
        return Json({"reviews": [r.to_json() for r in reviews.review_history(connection, id)]})


@router.post("/recipes/{recipe}/improvements", dependencies=[ADMIN], **STARTS_A_JOB)
async def improve(
    here: Here,
    start: Start,
    recipe: RecipeName,
    query: Annotated[OnVersion, Query()],
    body: Improvement | None = None,
) -> Json:
    """Role `admin`. Build an inactive version from the reviews, and replay stored images.

    If it would do worse than the active version, the result has a `refusal` and no `version`.
    """
    asked = body or Improvement.model_validate({})
    version = await here.run(inspecting_version, here.service, recipe, query.version)
    submit = partial(submit_improvement, here.service, version, **asked.model_dump())
    return await start.job(query, asked, submit)


@router.post("/recipes/{recipe}/replays", dependencies=[ADMIN], **STARTS_A_JOB)
async def replay(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[OnVersion, Query()], body: Replay
) -> Json:
    """Role `admin`. Which stored images another version would judge differently."""
    version = await here.run(inspecting_version, here.service, recipe, query.version)
    other = await here.run(inspecting_version, here.service, recipe, body.other)
    submit = partial(submit_comparison, here.service, version, other, latest=body.latest)
    return await start.job(query, body, submit)
