"""Every refusal as a status and an `answers.Problem`."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ...models.errors import SparsightError
from ...models.store.errors import ConflictError, DamagedFileError, NotFoundError, OutageError
from ...workers.ingest.gate import TooLargeError
from .answers import Json, Problem

RETRY_AFTER_S = 2
_STATUSES = (
    (NotFoundError, 404),
    (ConflictError, 409),
    (TooLargeError, 413),
    (DamagedFileError, 500),
    (OutageError, 503),
)
_MEANINGS = {
    400: "The body cannot be parsed.",
    401: "No token, or one that is unknown, expired or revoked.",
    403: "The token's role may not do this.",
    404: "No such recipe, version, inspection or job.",
    409: "It contradicts what is stored.",
    413: "Past a limit of size. Nothing was accepted.",
    422: "A value is wrong.",
    500: "A stored file is damaged.",
    503: "The backlog or the disk is full, or the database is away. Try after `Retry-After`.",
}
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in _MEANINGS.items()
}
_MAX_DETAIL = 1000
_CODES = {401: "unauthorized", 403: "forbidden", 404: "not_found", 408: "timeout", 413: "too_large"}


def status_of(error: SparsightError) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 422)


def public_message(error: SparsightError) -> str:
    """The error's line. An outage's names hosts and paths, which belong in the log alone."""
    if (cause := error.data.get("cause")) in ("database", "storage", "broker"):
        return f"the {cause} is unavailable"
    return str(error)


def add_error_handlers(app: FastAPI) -> None:
    for kind in (SparsightError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, answer_refusal)


def first_fault(errors: Any) -> str:
    """Pydantic's first complaint, without the echo of the input that it carries."""
    first = errors[0]
    if tuple(first["loc"]) == ("body",):
        return "the body must be a JSON object, sent with `Content-Type: application/json`"
    if first["type"] == "json_invalid":
        return f"the body is not JSON at character {first['loc'][-1] + 1}: {first['ctx']['error']}"
    name = ".".join(str(part) for part in first["loc"] if part not in ("query", "path", "header"))
    cause = "there is no such parameter" if first["type"] == "extra_forbidden" else first["msg"]
    return f"{name}: {cause.removeprefix('Value error, ')}"


async def answer_refusal(request: Request, error: Exception) -> Json:
    headers, code, data = None, SparsightError.code, {}
    if isinstance(error, SparsightError):
        status, detail, code, data = status_of(error), public_message(error), error.code, error.data
        if status == 503:
            headers = {"Retry-After": str(RETRY_AFTER_S)}
            request.state.cause = str(error)
    elif isinstance(error, RequestValidationError):
        status, detail = 422, first_fault(error.errors())
    elif isinstance(error, HTTPException):
        status, detail, headers = error.status_code, str(error.detail), error.headers
        code = _CODES.get(status, code)
    else:
        status, detail = 400, "the request was cut short"
    return Json({"detail": detail[:_MAX_DETAIL], "code": code, "data": data}, status, headers)
