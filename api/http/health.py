"""Probes for a load balancer, and metrics for Prometheus."""

import math

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from ...models.store.errors import OutageError
from ...models.store.jobs.transitions import clock_s
from .access import ANYONE
from .answers import Json, binary
from .context import Here
from .errors import REFUSALS

router = APIRouter(tags=["Operation"])


@router.get("/healthz")
async def alive() -> Json:
    """No token. The process answers; restart it if it does not."""
    return Json({"status": "alive"})


@router.get("/readyz", responses={503: REFUSALS[503]})
async def ready(here: Here) -> Json:
    """No token. The database answers, and a server that inspects by itself is not stalled.

    With a fleet, neither Redis nor a worker is needed to accept images.
    """
    if here.stop_by_s < math.inf:
        raise OutageError("the server is stopping")
    await here.read(clock_s)
    if here.service.settings.broker_url is None:
        here.service.broker.check()
    return Json({"status": "ready"})


@router.get(
    "/metrics",
    dependencies=[ANYONE],
    response_class=Response,
    responses=binary("text/plain") | {status: REFUSALS[status] for status in (401, 503)},
)
def metrics(request: Request) -> Response:
    """Any role."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
