"""Put the dashboard into the app."""

from fastapi import Depends, FastAPI

from ..http import defect_types, inspections, learning, pictures, reviews
from ..http import jobs as job_routes
from ..http import recipes as recipe_routes
from ..http import results as result_routes
from . import assets, boundary, jobs, line, quality, recipes, results, review, sign_in, stills
from .formats import API
from .visitors import check_session

_OPERATIONS = (
    *(inspections, result_routes, pictures, reviews, recipe_routes, learning, defect_types),
    *(job_routes, stills),
)


def add_dashboard(app: FastAPI) -> None:
    """The API's own routes are served again behind the session, so no operation has a twin."""
    app.state.line_views = line.SharedViews()
    for module in _OPERATIONS:
        app.include_router(
            module.router,
            prefix=API,
            dependencies=[Depends(check_session)],
            include_in_schema=False,
        )
    for module in (line, assets, sign_in, results, review, quality, recipes, boundary, jobs):
        app.include_router(module.router, include_in_schema=False)
