"""Put the routes together."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi_offline import FastAPIOffline

from ..models.settings import load_settings
from ..workers.ingest.gate import Limits
from ..workers.service import Service
from .dashboard.routes import add_dashboard
from .http import (
    audit,
    defect_types,
    health,
    inspections,
    jobs,
    learning,
    masters,
    parts,
    pictures,
    recipes,
    results,
    reviews,
    specifications,
)
from .http.answers import Json
from .http.context import Context
from .http.edge import Edge
from .http.errors import REFUSALS, add_error_handlers
from .http.metrics import Metrics
from .http.queries import refuse_repeats

_DESCRIPTION = """\
Submit images, read their verdicts, and manage the recipes that judge them.

Press **Authorize** and paste a token from `sparsight token create NAME --role ROLE`. The role
`line` submits images and reads verdicts, `operator` reads everything, and `admin` may do it all.
"""


def create_app(service: Service, limits: Limits | None = None) -> FastAPI:
    """The caller starts and closes `service`. The limits are by default the environment's."""
    app = FastAPIOffline(
        title="Sparsight",
        version=version("sparsight"),
        description=_DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        default_response_class=Json,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = Context(service, limits or load_settings(Limits))
    app.state.metrics = Metrics(service)
    app.add_middleware(Edge, observe=app.state.metrics.observe)
    add_error_handlers(app)
    operations = APIRouter(responses=REFUSALS, dependencies=[Depends(refuse_repeats)])
    of_results = (inspections, parts, results, pictures, reviews)
    for module in (*of_results, recipes, specifications, learning, defect_types, jobs):
        operations.include_router(module.router)
    for module in (masters, audit):
        operations.include_router(module.router)
    app.include_router(operations, prefix="/api/v1")
    app.include_router(health.router)
    add_dashboard(app, operations)
    return app
