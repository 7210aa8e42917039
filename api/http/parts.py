"""Parts that have several views, or come from a cell."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from ...models.detection.records import Verdict
from ...models.store.parts import records
from .access import ANYONE
from .answers import Inspection, Json
from .context import Here
from .queries import Id, Name, Parameters, RecordId

router = APIRouter(tags=["Results"])


class Part(BaseModel):
    id: int
    part_id: str | None
    lot: str | None
    line: str | None
    verdict: Verdict | None = Field(description="Null until it is decided. That of its worst view.")
    score: float | None = Field(description="The highest of its views.")
    error: str | None
    views: dict[str, Inspection]
    missing: list[str] = Field(description="Views that were named, and have not come.")
    created_at: datetime
    finished_at: datetime | None
    trigger: int | None = Field(description="In a cell, the PLC's number for it.")
    product: int | None
    fault: int | None = Field(description="The fault code that the PLC saw.")
    cycle_ms: float | None = Field(description="From the trigger to the verdict.")


class Parts(BaseModel):
    parts: list[Part]


class PartQuery(Parameters):
    part_id: Name | None = None
    line: Name | None = None
    verdict: Verdict | None = None
    before: Id | None = Field(None, description="For the next page: the last part's `id`.")
    limit: int = Field(50, ge=1, le=records.MAX_PARTS)


@router.get("/parts", dependencies=[ANYONE], response_model=Parts)
def list_parts(here: Here, query: Annotated[PartQuery, Query()]) -> Json:
    """Any role. Newest first. An image that is its part's only view is listed as an inspection."""
    found = here.service.database.query(records.find_parts, **query.model_dump())
    return Json({"parts": [part.to_json() for part in found]})


@router.get("/parts/{id}", dependencies=[ANYONE], response_model=Part)
def get_part(here: Here, id: RecordId) -> Json:
    """Any role."""
    return Json(here.service.database.query(records.get_part, id).to_json())
