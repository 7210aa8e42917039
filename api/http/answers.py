"""The shapes of answers, for the OpenAPI document, and the response that sends them."""

from datetime import datetime
from typing import Any

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from ...models.detection.records import Fitness, Verdict
from ...models.evaluation.assessment import Assessment
from ...models.store.jobs.records import State
from ..words import strict_json


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return strict_json(content).encode()


def binary(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that answers with a file."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}


class Problem(BaseModel):
    detail: str = Field(description="The cause, in one line.")
    code: str = Field(description="The kind of refusal, for a program to act on.")
    data: dict[str, Any] = Field(description="The values behind it, which depend on the code.")


class Region(BaseModel):
    x: int
    y: int
    width: int
    height: int
    area_px: int
    score: float | None
    type: str | None
    confidence: float | None
    zone: str | None = Field(description="Null if the specification has no zones.")
    length_px: float | None = Field(description="At any angle. Null without a specification.")
    width_px: float | None
    length_mm: float | None = Field(description="Null without a pixel size.")
    width_mm: float | None
    area_mm2: float | None


class Inspection(BaseModel):
    id: int
    image: str
    recipe: str
    version: int
    verdict: Verdict | None = Field(description="Null until it is done. Only `pass` is a pass.")
    score: float | None = Field(description="1.0 is the limit.")
    regions: list[Region] = Field(description="Worst first, in the image's own pixels.")
    allowed: list[Region] = Field(description="The defects that a rule let pass.")
    grade: str | None = Field(description="The worst grade among the rules that a pass needed.")
    reason: str | None = Field(description="Why the frame as a whole was rejected.")
    error: str | None
    part_id: str | None
    lot: str | None
    line: str | None
    camera: str | None
    captured_at: datetime | None
    created_at: datetime
    finished_at: datetime | None


class Accepted(BaseModel):
    id: int
    verdict: None


class Batch(BaseModel):
    ids: list[int] = Field(description="In the order of the files.")
    inspections: list[Inspection] | None = Field(description="Null unless all are done.")


class InspectionPage(BaseModel):
    inspections: list[Inspection]
    next_cursor: str | None = Field(description="Null on the last page.")


class Counts(BaseModel):
    passed: int
    rejected: int
    errors: int
    total: int
    yield_: float | None = Field(alias="yield", description="Passed over total.")


class Period(Counts):
    start: datetime


class Yield(Counts):
    periods: list[Period]


class Cause(BaseModel):
    type: str | None
    parts: int
    share: float
    cumulative_share: float


class Pareto(BaseModel):
    types: list[Cause]


class Group(Counts):
    name: str | None


class Comparison(BaseModel):
    groups: list[Group]


class Job(BaseModel):
    id: int
    kind: str
    state: State
    recipe: str | None
    parent_id: int | None
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    round: int = Field(description="How often it has fanned out.")
    attempt: int
    losses: int = Field(description="Attempts whose worker died.")
    worker: str | None
    error: str | None
    result: Any = Field(description="What the matching command prints with `--json`.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Started(BaseModel):
    id: int


class JobPage(BaseModel):
    jobs: list[Job]
    next_before: int | None = Field(description="`before` for the next page; null on the last.")


class Version(BaseModel):
    recipe: str
    version: int
    active: bool
    parent: int | None
    note: str
    created_at: datetime
    method: str | None
    fitness: Fitness | None = Field(description="Null for a version from before the self-test.")
    assessment: Assessment | None
    evaluated_at: datetime | None = Field(description="Null until it has met labelled defects.")
    width: int | None
    height: int | None
    limit_scale: float
    pass_false_alarms: bool
    has_roi: bool
    has_types: bool
    model_removed: bool
    checksum: str | None = Field(description="SHA-256 of all that decides its verdicts.")
    requested_by: str | None = Field(description="Who asked for it, if it awaits a second admin.")
    specification: dict[str, Any] | None
    options: dict[str, Any] | None
    report: dict[str, Any] | None


class Recipe(BaseModel):
    name: str
    active_version: int | None
    latest_version: int
    created_at: datetime


class Deletion(BaseModel):
    recipe: str
    results_under: str


class Recipes(BaseModel):
    recipes: list[Recipe]


class Activation(BaseModel):
    version: int
    note: str
    created_at: datetime


class History(Recipe):
    versions: list[Version]
    activations: list[Activation]
