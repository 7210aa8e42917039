"""Draw a page, or the reason why it cannot be drawn, under the content security policy."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from sqlalchemy import Connection
from starlette.exceptions import HTTPException

from ...models.errors import SparsightError
from ...models.monitoring.alarms import duration
from ...models.store.inspections.results import Filter
from ...models.store.inspections.trials import TRIAL_LINE
from ...models.store.names import file_name
from ...models.store.recipes import list_recipes
from ...models.store.statistics.quality import by_camera, by_line
from ...models.store.statistics.recent import latest_result
from ..http.errors import answer_refusal, first_fault, public_message, status_of
from ..words import counted, teaching_in_words, with_interval
from . import formats
from .assets import asset_url, plotly_style_ids
from .visitors import check_session

if TYPE_CHECKING:
    from jinja2 import Environment

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class PageRoute(APIRoute):
    """Answers a refusal with a page, and a visitor without a session with the way in."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_page(request: Request) -> Response:
            try:
                return await handle(request)
            except SparsightError as error:
                request.state.cause = str(error)
                status, cause = status_of(error), public_message(error)
            except RequestValidationError as error:
                status, cause = 422, first_fault(error.errors())
            except HTTPException as error:
                status, cause = error.status_code, str(error.detail)
            if status == 401:
                wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
                return RedirectResponse(formats.link("/sign-in", next=wanted.strip("/") and wanted))
            return render(request, "error.html", status=status, cause=cause)

        return handle_page


def page_router(role: Any) -> APIRouter:
    checks = [Depends(check_session), role]
    return APIRouter(route_class=PageRoute, dependencies=checks, default_response_class=Response)


def render(request: Request, template: str, /, *, status: int = 200, **values: Any) -> Response:
    visitor = getattr(request.state, "visitor", None)
    shared = {"visitor": visitor, "zone": visitor.zone if visitor else UTC, "status": status}
    text = _templates().get_template(template).render(shared | values)
    return HTMLResponse(text, status, _HEADERS)


async def answer_unknown_address(request: Request, error: Exception) -> Response:
    """A page for a browser, and the API's refusal for everything else."""
    if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return await answer_refusal(request, error)
    return render(request, "error.html", status=404, cause="there is no page at this address")


def recipe_names(connection: Connection, *, deleted: bool = False) -> list[str]:
    return [recipe.name for recipe in list_recipes(connection, deleted=deleted)]


def origin_names(connection: Connection, recipe: str | None) -> dict[str, Any]:
    """The `lines` and `cameras` to choose from."""
    whole = Filter(recipe=recipe)
    return {
        "lines": [name for name in by_line(connection, whole) if name],
        "cameras": [name for name in by_camera(connection, whole) if name],
    }


def usual_recipe(connection: Connection) -> str | None:
    """For a page about one recipe that was given none: the one on the line just now."""
    latest = latest_result(connection, Filter())
    names = recipe_names(connection)
    return latest.recipe if latest and latest.recipe in names else next(iter(names), None)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context

    @pass_context
    def local(context: Any, time: datetime | None, *form: str) -> str:
        return formats.local(time, context["zone"], *form)

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = ("percent", "score", "number", "sentence")
    environment.filters |= {name: getattr(formats, name) for name in filters}
    environment.filters |= {"local": local, "duration": duration, "file_name": file_name}
    environment.filters["counted"] = counted
    environment.filters["teaching"] = teaching_in_words
    environment.filters["with_interval"] = with_interval
    helpers: dict[str, Any] = {"link": formats.link, "api": formats.api, "asset": asset_url}
    environment.globals |= helpers | {"plotly_style_ids": plotly_style_ids, "trials": TRIAL_LINE}
    return environment
