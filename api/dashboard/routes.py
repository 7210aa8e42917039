"""Put the dashboard into the app."""

from fastapi import APIRouter, Depends, FastAPI

from . import (
    assets,
    audit,
    boundary,
    jobs,
    line,
    quality,
    recipes,
    results,
    review,
    sign_in,
    stills,
)
from .formats import API
from .pages import answer_unknown_address
from .visitors import check_session


def add_dashboard(app: FastAPI, operations: APIRouter) -> None:
    """The API's own routes are served again behind the session, so no operation has a twin."""
    app.state.line_views = line.SharedViews()
    app.add_exception_handler(404, answer_unknown_address)
    session = [Depends(check_session)]
    for router in (operations, stills.router):
        app.include_router(router, prefix=API, dependencies=session, include_in_schema=False)
    for module in (line, assets, sign_in, results, review, quality, recipes, boundary, jobs, audit):
        app.include_router(module.router, include_in_schema=False)
