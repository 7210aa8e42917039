"""The parameters that several routes share. An unknown one is refused, as it may be a typo."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, get_type_hints

from fastapi import Header, Path, Request
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.store.inspections.results import Filter, checked_time
from ...models.store.names import MAX_NAME_LENGTH
from ...models.store.tables.base import MAX_ID
from ...workers.ingest.gate import MAX_KEY_LENGTH
from .edge import SLASH

MAX_WAIT_S = 300


def _zoned(text: Any) -> datetime:
    # An unescaped plus sign in a query arrives as a space.
    mended = re.sub(r"(?<=:\d\d)([.,]\d+)? (?=\d\d(:?\d\d)?$)", r"\1+", str(text)[:60])
    try:
        return checked_time(datetime.fromisoformat(mended), "the time")
    except ValueError:
        raise ValueError("it must be a time such as 2027-01-31T14:30:00Z") from None


def decoded_text(sent: bytes) -> str:
    """Clients write headers and form fields in UTF-8, or else in Windows' usual code page."""
    try:
        return sent.decode()
    except UnicodeDecodeError:
        return sent.decode("cp1252", errors="backslashreplace")


ZonedTime = Annotated[datetime, BeforeValidator(_zoned)]
Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Number = Annotated[int, Field(ge=1, le=2**31 - 1)]
Id = Annotated[int, Field(ge=1, le=MAX_ID)]
RecipeName = Annotated[
    str,
    Path(max_length=MAX_NAME_LENGTH, description="The recipe's name."),
    AfterValidator(lambda name: name.replace(SLASH, "/")),
]
RecordId = Annotated[Id, Path()]
VersionNumber = Annotated[Number, Path()]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=MAX_KEY_LENGTH,
        description="Makes a resend harmless. The same key with other content is a conflict.",
    ),
    AfterValidator(lambda key: key and decoded_text(key.encode("latin-1"))),
]


class Parameters(BaseModel):
    """An empty value counts as absent, as a form sends one for each field left blank."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value != ""}

    def given(self, kind: type) -> dict[str, Any]:
        """The values for the fields of the dataclass `kind`, without those left out."""
        values = {each.name: getattr(self, each.name, None) for each in dataclasses.fields(kind)}
        return {name: value for name, value in values.items() if value is not None}


class Waiting(Parameters):
    wait: float = Field(0, ge=0, le=MAX_WAIT_S, description="Seconds to wait for the outcome.")


class OnVersion(Waiting):
    version: Number | None = Field(None, description="By default the active one.")


class Replacing(Parameters):
    expected_version: int | None = Field(
        None,
        ge=0,
        le=2**31 - 1,
        description="The active version that this is meant to replace, or 0 for none. If another "
        "is active, the answer is 409 and nothing changes.",
    )


class NewVersion(Waiting, Replacing):
    activate: bool = Field(True, description="Use the new version from then on.")
    note: Name | None = None


class StatisticsQuery(Parameters):
    recipe: Name | None = None
    version: Number | None = None
    lot: Name | None = None
    line: Name | None = None
    camera: Name | None = None
    since: ZonedTime | None = Field(None, description="Accepted at or after this time.")
    until: ZonedTime | None = Field(None, description="Accepted before this time.")

    def to_filter(self) -> Filter:
        return Filter(**self.given(Filter))


class ResultQuery(StatisticsQuery):
    verdict: Verdict | None = None
    type: Name | None = Field(None, description="Has a region of this defect type.")
    part_id: Name | None = None
    search: Name | None = Field(
        None, description="How the part id, or else the file's name, begins, in any letter case."
    )
    trials: bool | None = Field(None, description="`false` leaves out images that were only tried.")


async def refuse_repeats(request: Request) -> None:
    """Otherwise `verdict=reject&verdict=error` would quietly mean the last of them."""
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if count > 1:
            raise UsageError(f"{name} is given {count} times, and takes one value")


def parameters_of(kind: type, base: Any, help: Mapping[str, str] | None = None) -> Any:
    """`base` with an optional parameter for each field of the dataclass `kind`."""
    hints = get_type_hints(kind)
    texts = help or {each.name: each.metadata.get("help") for each in dataclasses.fields(kind)}
    fields: dict[str, Any] = {
        each.name: (hints[each.name] | None, Field(None, description=texts.get(each.name)))
        for each in dataclasses.fields(kind)
    }
    return create_model(f"{kind.__name__}Parameters", __base__=base, **fields)
